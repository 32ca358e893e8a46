-- The PostgreSQL version of ../sqlite/format_6_customers.sql.
ALTER TABLE entries ADD COLUMN salt bytea, ADD COLUMN seal bytea;

CREATE TABLE links (
    id text PRIMARY KEY, workspace text NOT NULL, digest bytea NOT NULL, expires bigint NOT NULL, purpose text NOT NULL
);
CREATE INDEX links_by_digest ON links (digest);

CREATE TABLE tombstones (digest bytea PRIMARY KEY, version bigint NOT NULL, expires bigint NOT NULL, life text);
CREATE INDEX tombstones_by_version ON tombstones (version);
