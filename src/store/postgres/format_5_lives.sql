-- The PostgreSQL version of ../sqlite/format_5_lives.sql.
ALTER TABLE commands ADD COLUMN started bigint NOT NULL DEFAULT 0;
