-- 1 once the credential's provider has accepted it.
ALTER TABLE credential_health ADD COLUMN passed_check INTEGER NOT NULL DEFAULT 0;
