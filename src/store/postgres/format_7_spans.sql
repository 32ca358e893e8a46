-- The PostgreSQL version of ../sqlite/format_7_spans.sql.
CREATE TABLE call_spans (
    seq        bigint PRIMARY KEY,
    slot       bigint NOT NULL,
    first_time bigint NOT NULL,
    last_time  bigint NOT NULL,
    workspace  text COLLATE "C" NOT NULL,
    actor      text COLLATE "C" NOT NULL,
    session    text COLLATE "C" NOT NULL,
    connector  text COLLATE "C" NOT NULL,
    tool       text COLLATE "C" NOT NULL,
    outcome    text COLLATE "C",
    ending     text COLLATE "C",
    mutating   bigint
);

ALTER TABLE tallied ADD COLUMN spanned bigint NOT NULL DEFAULT 0;
UPDATE tallied SET spanned = pruned;
