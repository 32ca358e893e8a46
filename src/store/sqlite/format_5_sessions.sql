-- Console sessions. `digest` covers the cookie and the key that signed in, and neither of those is stored.
CREATE TABLE console_sessions (
    digest  BLOB PRIMARY KEY,
    name    TEXT NOT NULL,
    expires INTEGER NOT NULL  -- milliseconds since 1970
) STRICT, WITHOUT ROWID;

-- The redirects to `download_hosts` that commands may follow, for other replicas. A URL there is often a secret.
CREATE TABLE download_redirects (
    digest  BLOB PRIMARY KEY,  -- of the workspace's incarnation, the command and the URL
    expires INTEGER NOT NULL   -- milliseconds since 1970
) STRICT, WITHOUT ROWID;
