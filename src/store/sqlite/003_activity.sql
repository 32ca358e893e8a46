-- Sums over the log, so that no page has to read it. They are added up apart from the writing of records.

-- The last entry that has been counted.
CREATE TABLE tallied (
    seq INTEGER NOT NULL
) STRICT;
INSERT INTO tallied VALUES (0);

CREATE TABLE call_tallies (
    step      INTEGER NOT NULL,  -- the seconds that one bar of a chart covers
    bar       INTEGER NOT NULL,  -- steps since 1970
    workspace TEXT NOT NULL,     -- empty: all of them
    connector TEXT NOT NULL,
    ending    TEXT NOT NULL,
    band      INTEGER NOT NULL,  -- of latency; 0 for a call that was not timed
    calls     INTEGER NOT NULL,
    PRIMARY KEY (step, bar, workspace, connector, ending, band)
) STRICT, WITHOUT ROWID;

CREATE TABLE command_tallies (
    command   TEXT NOT NULL,
    workspace TEXT NOT NULL,
    connector TEXT NOT NULL,
    ending    TEXT NOT NULL,
    calls     INTEGER NOT NULL,
    writes    INTEGER NOT NULL,
    time      INTEGER NOT NULL,  -- of the last call, in microseconds since 1970
    seq       INTEGER NOT NULL,  -- of the last entry
    PRIMARY KEY (command, workspace, connector, ending)
) STRICT, WITHOUT ROWID;
CREATE INDEX newest_commands ON command_tallies (seq, calls);
CREATE INDEX newest_commands_by_workspace ON command_tallies (workspace, seq, calls);

CREATE TABLE tool_tallies (
    workspace TEXT NOT NULL,
    grant_id  TEXT NOT NULL,
    tool      TEXT NOT NULL,
    used      INTEGER NOT NULL,  -- when last, in microseconds since 1970, or 0
    refused   INTEGER NOT NULL,  -- when last as `not_granted`, or 0
    PRIMARY KEY (workspace, grant_id, tool)
) STRICT, WITHOUT ROWID;
