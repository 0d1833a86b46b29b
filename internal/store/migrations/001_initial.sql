-- Each row holds its value as JSON in doc. The other columns repeat what
-- queries select on.

CREATE TABLE missions (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    repo   TEXT NOT NULL,
    status TEXT NOT NULL,
    doc    TEXT NOT NULL
) STRICT;
CREATE INDEX missions_by_repo ON missions (repo, status);

CREATE TABLE leases (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    mission TEXT NOT NULL REFERENCES missions (id),
    doc     TEXT NOT NULL
) STRICT;
CREATE INDEX leases_by_mission ON leases (mission);

CREATE TABLE jobs (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    repo       TEXT NOT NULL,
    mission    TEXT NOT NULL REFERENCES missions (id),
    lease      TEXT NOT NULL REFERENCES leases (id),
    state      TEXT NOT NULL,
    tree       TEXT NOT NULL,    -- its latest snapshot
    batch      TEXT,
    key        TEXT,             -- the requester's idempotency key
    supervisor TEXT,             -- set while the job is queued or running
    ticket     INTEGER,          -- its place in line, while it wants or has a slot
    machine    INTEGER NOT NULL, -- the capacities that it must respect
    project    INTEGER NOT NULL,
    uncertain  INTEGER NOT NULL, -- 1 while some of its processes may live on
    doc        TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_repo ON jobs (repo);
CREATE INDEX jobs_by_mission ON jobs (mission);
CREATE INDEX jobs_by_state ON jobs (state);
CREATE INDEX jobs_by_batch ON jobs (batch) WHERE batch IS NOT NULL;
CREATE INDEX jobs_by_key ON jobs (repo, key) WHERE key IS NOT NULL;
CREATE INDEX jobs_supervised ON jobs (supervisor, id, state, lease) WHERE supervisor IS NOT NULL;
CREATE INDEX jobs_in_line ON jobs (ticket, seq, id, repo, state, machine, project) WHERE ticket IS NOT NULL;
CREATE INDEX jobs_uncertain ON jobs (id) WHERE uncertain = 1;

CREATE TABLE dependencies (
    parent TEXT NOT NULL REFERENCES jobs (id),
    child  TEXT NOT NULL REFERENCES jobs (id),
    PRIMARY KEY (parent, child)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependencies_by_child ON dependencies (child);

CREATE TABLE briefs (
    job TEXT PRIMARY KEY REFERENCES jobs (id),
    doc TEXT NOT NULL
) STRICT;

CREATE TABLE audit (
    seq     INTEGER PRIMARY KEY,
    at      TEXT NOT NULL,
    kind    TEXT NOT NULL,
    actor   TEXT NOT NULL,
    mission TEXT NOT NULL,
    job     TEXT NOT NULL,
    detail  TEXT NOT NULL,
    hash    TEXT NOT NULL
) STRICT;

-- The end of the chain, so that cutting off its last events shows too.
CREATE TABLE audit_head (
    seq  INTEGER NOT NULL,
    hash TEXT NOT NULL
) STRICT;
INSERT INTO audit_head VALUES (0, '');
