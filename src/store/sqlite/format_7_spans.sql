-- Says when calls with the same names and outcome began, so that a filtered list reads only those parts of the log.
-- A row stands for all such calls of one tally batch and one slot. An index of the log would cost each call more.
CREATE TABLE call_spans (
    seq        INTEGER PRIMARY KEY,  -- of the last entry
    slot       INTEGER NOT NULL,     -- the times below, without their last 21 bits
    first_time INTEGER NOT NULL,     -- microseconds since 1970
    last_time  INTEGER NOT NULL,
    workspace  TEXT NOT NULL,        -- a name is empty if the calls have none
    actor      TEXT NOT NULL,        -- a digest, if it is very long
    session    TEXT NOT NULL,
    connector  TEXT NOT NULL,
    tool       TEXT NOT NULL,
    outcome    TEXT,                 -- this and `ending` are null for `ok`, which keeps most rows out of their indexes
    ending     TEXT,
    mutating   INTEGER               -- 1, or null
) STRICT;

-- The last entry that `call_spans` covers. A gateway adds the spans of older entries in the background.
ALTER TABLE tallied ADD COLUMN spanned INTEGER NOT NULL DEFAULT 0;
UPDATE tallied SET spanned = pruned;
