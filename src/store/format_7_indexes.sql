-- For both engines.

CREATE INDEX spans_by_session ON call_spans (session, slot);
CREATE INDEX spans_by_workspace ON call_spans (workspace, slot);
CREATE INDEX spans_by_actor ON call_spans (actor, slot);
CREATE INDEX spans_by_tool ON call_spans (tool, slot);
CREATE INDEX spans_by_connector ON call_spans (connector, slot);
CREATE INDEX spans_by_workspace_ending ON call_spans (workspace, ending, slot) WHERE ending IS NOT NULL;
CREATE INDEX spans_by_actor_ending ON call_spans (actor, ending, slot) WHERE ending IS NOT NULL;
CREATE INDEX spans_by_tool_ending ON call_spans (tool, ending, slot) WHERE ending IS NOT NULL;
CREATE INDEX spans_by_connector_ending ON call_spans (connector, ending, slot) WHERE ending IS NOT NULL;
CREATE INDEX spans_by_outcome ON call_spans (outcome, slot) WHERE outcome IS NOT NULL;
CREATE INDEX spans_by_ending ON call_spans (ending, slot) WHERE ending IS NOT NULL;
CREATE INDEX spans_by_mutating ON call_spans (mutating, slot) WHERE mutating IS NOT NULL;

-- A gateway polls for these rows, with the same conditions.
CREATE INDEX health_in_outage ON credential_health (reference) WHERE source_outage NOTNULL OR check_outage NOTNULL;
CREATE INDEX health_unreported ON credential_health (reference)
    WHERE (unresolved NOTNULL OR failed_check NOTNULL) = (reported_failure = 0);
