-- Keys that the gateway made for itself, sealed under the master key.
CREATE TABLE keys (
    name   TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
) STRICT;

-- Each run of a gateway writes one chain. `seal` is a keyed hash of its head, so that a cut tail shows.
CREATE TABLE chains (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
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
