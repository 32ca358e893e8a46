-- Creates format 4, the first released storage format, in an empty database.

-- Keys that the gateway made for itself, sealed under the master key.
CREATE TABLE keys (
    name   TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
) STRICT;

-- Each run of a gateway writes one chain. `seal` is a MAC of its head, so that truncation is detected.
CREATE TABLE chains (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    length INTEGER NOT NULL,
    head   BLOB NOT NULL,
    seal   BLOB NOT NULL
) STRICT;

-- Where each chain starts after pruning. `seal` is a MAC, so that only a gateway can prune.
CREATE TABLE chain_starts (
    id     INTEGER PRIMARY KEY,
    length INTEGER NOT NULL,
    head   BLOB NOT NULL,
    seal   BLOB NOT NULL
) STRICT;

-- Append-only. A call is one `call` entry, or an `open` entry and then a `close` with the same id.
CREATE TABLE entries (
    seq       INTEGER PRIMARY KEY,
    chain     INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    id        TEXT NOT NULL,
    time      INTEGER NOT NULL,  -- microseconds since 1970, when the call began
    workspace TEXT,
    command   TEXT,
    actor     TEXT,
    body      TEXT NOT NULL,
    mac       BLOB NOT NULL
) STRICT;
CREATE INDEX entries_by_time ON entries (time);
CREATE INDEX entries_by_command ON entries (command, time);
CREATE INDEX closing_entries ON entries (id) WHERE kind = 'close';

-- Written in the same transaction as the entries that it counts.
CREATE TABLE ceilings (
    workspace TEXT NOT NULL,
    command   TEXT NOT NULL,
    grant_id  TEXT NOT NULL,
    used      INTEGER NOT NULL,
    last_used INTEGER NOT NULL,  -- seconds since 1970
    PRIMARY KEY (workspace, command, grant_id)
) STRICT, WITHOUT ROWID;

-- A credential's last known health. A row applies only while `version` matches the credential's definition.
CREATE TABLE credential_health (
    reference    TEXT NOT NULL,
    version      BLOB NOT NULL,
    unresolved   TEXT,
    failed_check TEXT,
    scopes       TEXT,  -- separated by spaces
    PRIMARY KEY (reference, version)
) STRICT;

-- Change counters, so that a process can poll for changes with one small read.
CREATE TABLE versions (
    authority INTEGER NOT NULL,
    approvals INTEGER NOT NULL,
    chains    INTEGER NOT NULL DEFAULT 0  -- the last chain id issued, so that a deleted chain is detected
) STRICT;
INSERT INTO versions VALUES (0, 0, 0);

-- Stored workspaces and credentials, and revoked commands. A removed one keeps its row, with no `spec`.
CREATE TABLE definitions (
    kind    TEXT NOT NULL,
    id      TEXT NOT NULL,
    version INTEGER NOT NULL,
    spec    TEXT,
    sealed  BLOB,
    PRIMARY KEY (kind, id)
) STRICT;
CREATE INDEX definitions_by_version ON definitions (version);

-- Chain 0 is shared by all processes. It holds `change` entries, and an `authority` entry whenever what a workspace
-- may do has changed.
CREATE INDEX authority_entries ON entries (workspace, seq) WHERE kind = 'authority';
CREATE INDEX change_entries ON entries (seq) WHERE kind = 'change';

-- Commands started through the admin API, until their tokens expire.
CREATE TABLE commands (
    id        TEXT NOT NULL,
    workspace TEXT NOT NULL,
    expires   INTEGER NOT NULL,
    PRIMARY KEY (id, workspace)
) STRICT, WITHOUT ROWID;

CREATE TABLE approvals (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    digest    BLOB NOT NULL,     -- keyed; of the workspace, the session and the exact request
    state     TEXT NOT NULL,
    expires   INTEGER NOT NULL,  -- milliseconds since 1970
    to_run    INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_digest ON approvals (digest, id);
CREATE INDEX approvals_by_state ON approvals (state, expires);
CREATE INDEX approvals_by_workspace ON approvals (workspace, id);

-- Held requests, each erased when its approval is settled.
CREATE TABLE held (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    sealed    BLOB NOT NULL
) STRICT;
CREATE INDEX held_by_workspace ON held (workspace);

-- The background task queue: webhook events to deliver, and Connect sessions to poll.
CREATE TABLE chores (
    id    TEXT PRIMARY KEY,
    kind  TEXT NOT NULL,
    due   INTEGER NOT NULL,  -- milliseconds since 1970
    tries INTEGER NOT NULL,
    body  TEXT NOT NULL
) STRICT;
CREATE INDEX chores_by_due ON chores (kind, due);

CREATE TABLE suggestions (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    state     TEXT NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX suggestions_by_workspace ON suggestions (workspace, state);

-- Tallies of the log, so that no console page has to scan it. They are updated in the background.

CREATE TABLE tallied (
    seq    INTEGER NOT NULL,           -- the last entry counted
    pruned INTEGER NOT NULL DEFAULT 0  -- the last entry pruned
) STRICT;
INSERT INTO tallied VALUES (0, 0);

CREATE TABLE call_tallies (
    step      INTEGER NOT NULL,  -- the seconds that one bar of a chart covers
    bar       INTEGER NOT NULL,  -- steps since 1970
    workspace TEXT NOT NULL,     -- empty: all of them
    connector TEXT NOT NULL,
    ending    TEXT NOT NULL,
    band      INTEGER NOT NULL,  -- of latency; 0 for a call that was not timed
    calls     INTEGER NOT NULL,
    PRIMARY KEY (step, bar, workspace, connector, ending, band)
) STRICT, WITHOUT ROWID;

CREATE TABLE command_tallies (
    command   TEXT NOT NULL,
    workspace TEXT NOT NULL,
    connector TEXT NOT NULL,
    ending    TEXT NOT NULL,
    calls     INTEGER NOT NULL,
    writes    INTEGER NOT NULL,
    time      INTEGER NOT NULL,  -- of the last call, in microseconds since 1970
    seq       INTEGER NOT NULL,  -- of the last entry
    PRIMARY KEY (command, workspace, connector, ending)
) STRICT, WITHOUT ROWID;
CREATE INDEX newest_commands ON command_tallies (seq, calls);
CREATE INDEX newest_commands_by_workspace ON command_tallies (workspace, seq, calls);

CREATE TABLE tool_tallies (
    workspace TEXT NOT NULL,
    grant_id  TEXT NOT NULL,
    tool      TEXT NOT NULL,
    used      INTEGER NOT NULL,  -- when last, in microseconds since 1970, or 0
    refused   INTEGER NOT NULL,  -- when last as `not_granted`, or 0
    PRIMARY KEY (workspace, grant_id, tool)
) STRICT, WITHOUT ROWID;

-- The remaining tables coordinate replicas. All times are milliseconds since 1970.

-- A grant's calls, in order, for as long as they count against its rate.
CREATE TABLE rated_calls (
    workspace TEXT NOT NULL,
    grant_id  TEXT NOT NULL,
    number    INTEGER NOT NULL,
    until     INTEGER NOT NULL,
    PRIMARY KEY (workspace, grant_id, number)
) STRICT, WITHOUT ROWID;

-- Leases on work that only one replica may do at a time.
CREATE TABLE turns (
    name   TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    until  INTEGER NOT NULL
) STRICT;

CREATE TABLE replicas (
    id   TEXT PRIMARY KEY,
    seen INTEGER NOT NULL,
    keys TEXT  -- fingerprints, as JSON; null for a process that serves no tokens but its own
) STRICT;
