-- The PostgreSQL version of ../sqlite/format_5_sessions.sql.
CREATE TABLE console_sessions (digest bytea PRIMARY KEY, name text NOT NULL, expires bigint NOT NULL);

CREATE TABLE download_redirects (digest bytea PRIMARY KEY, expires bigint NOT NULL);
