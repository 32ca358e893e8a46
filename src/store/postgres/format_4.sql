-- The PostgreSQL version of ../sqlite/format_4.sql, which documents the tables. Sorted text compares bytewise, as there.

DO $$ BEGIN
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'its encoding must be UTF8';
    END IF;
END $$;

-- SQLite's `->>` and `instr`. PostgreSQL rejects a whole document for one \u0000, which a guest can put into a record.
CREATE FUNCTION json_field(body text, key text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ SELECT replace(body, E'\\u0000', E'\\u0001')::json ->> key $$;
CREATE OPERATOR ->> (LEFTARG = text, RIGHTARG = text, FUNCTION = json_field);
CREATE FUNCTION instr(whole text, part text) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ SELECT strpos(whole, part)::bigint $$;

CREATE TABLE keyhatch_format (steps bigint NOT NULL PRIMARY KEY);
INSERT INTO keyhatch_format VALUES (0);

CREATE TABLE keys (name text PRIMARY KEY, sealed bytea NOT NULL);

CREATE TABLE chains (id bigint PRIMARY KEY, length bigint NOT NULL, head bytea NOT NULL, seal bytea NOT NULL);
CREATE TABLE chain_starts (LIKE chains INCLUDING ALL);

CREATE TABLE entries (
    seq       bigint PRIMARY KEY,
    chain     bigint NOT NULL,
    position  bigint NOT NULL,
    kind      text NOT NULL,
    id        text COLLATE "C" NOT NULL,
    time      bigint NOT NULL,
    workspace text COLLATE "C",
    command   text COLLATE "C",
    actor     text,
    body      text NOT NULL,
    mac       bytea NOT NULL
);
CREATE INDEX entries_by_time ON entries (time, seq);
CREATE INDEX entries_by_command ON entries (command, time);
CREATE INDEX closing_entries ON entries (id) WHERE kind = 'close';
CREATE INDEX authority_entries ON entries (workspace, seq) WHERE kind = 'authority';
CREATE INDEX change_entries ON entries (seq) WHERE kind = 'change';

CREATE TABLE ceilings (
    workspace text,
    command   text,
    grant_id  text,
    used      bigint NOT NULL,
    last_used bigint NOT NULL,
    PRIMARY KEY (workspace, command, grant_id)
);

CREATE TABLE credential_health (
    reference    text,
    version      bytea,
    unresolved   text,
    failed_check text,
    scopes       text,
    PRIMARY KEY (reference, version)
);

CREATE TABLE versions (authority bigint NOT NULL, approvals bigint NOT NULL, chains bigint NOT NULL);
INSERT INTO versions VALUES (0, 0, 0);

CREATE TABLE definitions (kind text, id text, version bigint NOT NULL, spec text, sealed bytea, PRIMARY KEY (kind, id));
CREATE INDEX definitions_by_version ON definitions (version);

CREATE TABLE commands (id text COLLATE "C", workspace text COLLATE "C", expires bigint NOT NULL, PRIMARY KEY (id, workspace));

CREATE TABLE approvals (
    rowid     bigint GENERATED ALWAYS AS IDENTITY,
    id        text COLLATE "C" PRIMARY KEY,
    workspace text NOT NULL,
    digest    bytea NOT NULL,
    state     text NOT NULL,
    expires   bigint NOT NULL,
    to_run    bigint NOT NULL,
    body      text NOT NULL
);
CREATE INDEX approvals_by_digest ON approvals (digest, rowid);
CREATE INDEX approvals_by_state ON approvals (state, expires);
CREATE INDEX approvals_by_workspace ON approvals (workspace, id);

CREATE TABLE held (id text COLLATE "C" PRIMARY KEY, workspace text NOT NULL, sealed bytea NOT NULL);
CREATE INDEX held_by_workspace ON held (workspace);

CREATE TABLE chores (
    rowid bigint GENERATED ALWAYS AS IDENTITY,
    id    text PRIMARY KEY,
    kind  text NOT NULL,
    due   bigint NOT NULL,
    tries bigint NOT NULL,
    body  text NOT NULL
);
CREATE INDEX chores_by_due ON chores (kind, due);

CREATE TABLE suggestions (id text COLLATE "C" PRIMARY KEY, workspace text NOT NULL, state text NOT NULL, body text NOT NULL);
CREATE INDEX suggestions_by_workspace ON suggestions (workspace, state);

CREATE TABLE tallied (seq bigint NOT NULL, pruned bigint NOT NULL);
INSERT INTO tallied VALUES (0, 0);

CREATE TABLE call_tallies (
    step      bigint,
    bar       bigint,
    workspace text,
    connector text,
    ending    text,
    band      bigint,
    calls     bigint NOT NULL,
    PRIMARY KEY (step, bar, workspace, connector, ending, band)
);

CREATE TABLE command_tallies (
    command   text,
    workspace text,
    connector text COLLATE "C",
    ending    text,
    calls     bigint NOT NULL,
    writes    bigint NOT NULL,
    time      bigint NOT NULL,
    seq       bigint NOT NULL,
    PRIMARY KEY (command, workspace, connector, ending)
);
CREATE INDEX newest_commands ON command_tallies (seq, calls);
CREATE INDEX newest_commands_by_workspace ON command_tallies (workspace, seq, calls);

CREATE TABLE tool_tallies (
    workspace text,
    grant_id  text,
    tool      text,
    used      bigint NOT NULL,
    refused   bigint NOT NULL,
    PRIMARY KEY (workspace, grant_id, tool)
);

CREATE TABLE rated_calls (
    workspace text,
    grant_id  text,
    number    bigint,
    until     bigint NOT NULL,
    PRIMARY KEY (workspace, grant_id, number)
);

CREATE TABLE turns (name text PRIMARY KEY, holder text NOT NULL, until bigint NOT NULL);

CREATE TABLE replicas (id text PRIMARY KEY, seen bigint NOT NULL, keys text);
