-- Sessions of the console. `digest` is of the cookie and of the key that signed in, neither of which is kept.
CREATE TABLE console_sessions (
    digest  BLOB PRIMARY KEY,
    name    TEXT NOT NULL,
    expires INTEGER NOT NULL  -- milliseconds since 1970
) STRICT, WITHOUT ROWID;

-- The redirects to `download_hosts` that commands may follow, for other replicas. A URL there is often a secret.
CREATE TABLE download_redirects (
    digest  BLOB PRIMARY KEY,  -- of the workspace's life, the command and the URL
    expires INTEGER NOT NULL   -- milliseconds since 1970
) STRICT, WITHOUT ROWID;
