-- What is known of a credential's state. It counts only while `version` is that of the credential's definition.
CREATE TABLE credential_health (
    reference    TEXT NOT NULL,
    version      BLOB NOT NULL,
    unresolved   TEXT,
    failed_check TEXT,
    scopes       TEXT,  -- separated by spaces
    PRIMARY KEY (reference, version)
) STRICT;

-- Each goes up with every change, so that one small read tells a process whether to look further.
CREATE TABLE versions (
    authority INTEGER NOT NULL,
    approvals INTEGER NOT NULL
) STRICT;
INSERT INTO versions VALUES (0, 0);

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

-- Work to be tried when it is due: webhook events, and Connect sessions to look for.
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
