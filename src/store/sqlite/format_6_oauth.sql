-- OAuth sign-ins that a browser has begun. `digest` covers the state and the browser's cookie, and neither is stored.
CREATE TABLE oauth_states (
    digest  BLOB PRIMARY KEY,
    actor   TEXT,
    sealed  BLOB NOT NULL,
    expires INTEGER NOT NULL  -- milliseconds since 1970
) STRICT;

ALTER TABLE credential_health ADD COLUMN wanted_scopes TEXT NOT NULL DEFAULT '';
