-- The first release rewrites a job's doc whenever it gives the job a slot or
-- takes its workspace, and drops what it does not know. This puts that back.
CREATE TRIGGER IF NOT EXISTS jobs_keep_later AFTER UPDATE OF doc ON jobs
WHEN OLD.doc -> 'later' IS NOT NULL AND NEW.doc -> 'later' IS NULL
BEGIN UPDATE jobs SET doc = json_set(NEW.doc, '$.later', OLD.doc -> 'later') WHERE seq = NEW.seq; END
