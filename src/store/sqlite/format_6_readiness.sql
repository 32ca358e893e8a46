-- A failure that gives no verdict on a credential is kept apart from a refusal.
ALTER TABLE credential_health ADD COLUMN source_outage TEXT;
ALTER TABLE credential_health ADD COLUMN check_outage TEXT;
UPDATE credential_health SET check_outage = failed_check, failed_check = NULL
WHERE failed_check LIKE 'could not check: %' OR failed_check LIKE 'throttled: %';

ALTER TABLE credential_health ADD COLUMN rejected_call TEXT;
ALTER TABLE credential_health ADD COLUMN account_name TEXT;
