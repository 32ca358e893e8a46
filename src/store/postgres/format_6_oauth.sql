-- The PostgreSQL version of ../sqlite/format_6_oauth.sql.
CREATE TABLE oauth_states (digest bytea PRIMARY KEY, actor text, sealed bytea NOT NULL, expires bigint NOT NULL);

ALTER TABLE credential_health ADD COLUMN wanted_scopes text NOT NULL DEFAULT '';
