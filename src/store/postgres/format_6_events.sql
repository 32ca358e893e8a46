-- 1 if the last event about the credential said that it had failed.
ALTER TABLE credential_health ADD COLUMN reported_failure bigint NOT NULL DEFAULT 0;
