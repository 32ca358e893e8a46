-- The last chain's id, so that one which has been removed is missed.
ALTER TABLE versions ADD COLUMN chains INTEGER NOT NULL DEFAULT 0;
UPDATE versions SET chains = coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'chains'), 0);

-- Where each chain begins now that its oldest entries are gone. `seal` is a keyed hash, so that nobody else can cut.
CREATE TABLE chain_starts (
    id     INTEGER PRIMARY KEY,
    length INTEGER NOT NULL,
    head   BLOB NOT NULL,
    seal   BLOB NOT NULL
) STRICT;

-- The last entry that has been pruned.
ALTER TABLE tallied ADD COLUMN pruned INTEGER NOT NULL DEFAULT 0;

-- The rest is what replicas tell each other. All times are milliseconds since 1970.

-- A grant's calls, in order, for as long as they count against its rate.
CREATE TABLE rated_calls (
    workspace TEXT NOT NULL,
    grant_id  TEXT NOT NULL,
    number    INTEGER NOT NULL,
    until     INTEGER NOT NULL,
    PRIMARY KEY (workspace, grant_id, number)
) STRICT, WITHOUT ROWID;

-- Work that one process does for all.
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
