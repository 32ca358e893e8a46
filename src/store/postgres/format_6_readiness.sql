-- A failure that gives no verdict on a credential is kept apart from a refusal.
ALTER TABLE credential_health ADD COLUMN source_outage text;
ALTER TABLE credential_health ADD COLUMN check_outage text;
UPDATE credential_health SET check_outage = failed_check, failed_check = NULL
WHERE failed_check LIKE 'could not check: %' OR failed_check LIKE 'throttled: %';

ALTER TABLE credential_health ADD COLUMN rejected_call text;
ALTER TABLE credential_health ADD COLUMN account_name text;
