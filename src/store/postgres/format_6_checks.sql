-- The PostgreSQL version of ../sqlite/format_6_checks.sql.
ALTER TABLE credential_health ADD COLUMN passed_check bigint NOT NULL DEFAULT 0;
