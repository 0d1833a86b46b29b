-- Evidence moves out of a job's doc. A fact is appended once, and never changes.

CREATE TABLE facts (
    job      TEXT NOT NULL REFERENCES jobs (id),
    seq      INTEGER NOT NULL, -- counts the job's facts from 0
    base     TEXT NOT NULL,    -- base, tree and contract are its key
    tree     TEXT NOT NULL,
    contract INTEGER NOT NULL,
    type     TEXT NOT NULL,
    doc      TEXT NOT NULL,
    PRIMARY KEY (job, seq)
) STRICT;

-- A process of format 1 that outlives this migration, such as an MCP server, does
-- not look at the format again. It would drop what it does not know, so its
-- writes are refused. Later releases look in every transaction.

CREATE TRIGGER jobs_refuse_format_1 BEFORE INSERT ON jobs
WHEN json_type(NEW.doc, '$.evidence') IS NOT 'integer'
BEGIN SELECT RAISE(ABORT, 'Remit has been upgraded, and this program must be restarted'); END;

CREATE TRIGGER missions_refuse_format_1 BEFORE INSERT ON missions
WHEN json_type(NEW.doc, '$.format') IS NULL
BEGIN SELECT RAISE(ABORT, 'Remit has been upgraded, and this program must be restarted'); END;

DROP TRIGGER IF EXISTS jobs_keep_later;
