-- When it was decided or expired, in milliseconds since 1970. Older rows have 0, and so sort last, by id.
ALTER TABLE approvals ADD COLUMN decided bigint NOT NULL DEFAULT 0;
CREATE INDEX approvals_by_decision ON approvals (decided, id);
-- Its receipt: its title and the start of the upstream's response.
ALTER TABLE approvals ADD COLUMN sealed bytea;
CREATE INDEX approvals_with_receipts ON approvals (expires) WHERE sealed NOTNULL;
