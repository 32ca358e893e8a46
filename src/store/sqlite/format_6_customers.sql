-- Random bytes that an entry's MAC covers and that nothing shows. Erasure deletes them, so the MAC confirms no guess.
ALTER TABLE entries ADD COLUMN salt BLOB;
-- On an erased entry: a MAC of what is left, and of its place in the chain.
ALTER TABLE entries ADD COLUMN seal BLOB;

-- The connect links and approval links that have not been revoked.
CREATE TABLE links (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    digest    BLOB NOT NULL,    -- of its purpose and its token
    expires   INTEGER NOT NULL, -- milliseconds since 1970
    purpose   TEXT NOT NULL
) STRICT;
CREATE INDEX links_by_digest ON links (digest);

-- What was erased lately, so that an old token or a late write cannot bring it back.
CREATE TABLE tombstones (
    digest  BLOB PRIMARY KEY,  -- a keyed digest of a workspace and its actor, or a credential's version
    version INTEGER NOT NULL,  -- of the definitions, when it was added
    expires INTEGER NOT NULL,  -- milliseconds since 1970
    life    TEXT               -- the workspace's last incarnation, without its owner
) STRICT, WITHOUT ROWID;
CREATE INDEX tombstones_by_version ON tombstones (version);
