-- A job keeps its ticket for as long as it stays in line.
INSERT INTO jobs (doc, id, repo, mission, lease, state, tree, batch, key, supervisor, ticket, machine, project, uncertain)
VALUES (
    ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''), iif(?, (SELECT seq FROM audit_head), NULL), ?, ?, ?
)
ON CONFLICT (id) DO UPDATE SET
    doc = excluded.doc, repo = excluded.repo, lease = excluded.lease, state = excluded.state, tree = excluded.tree,
    supervisor = excluded.supervisor,
    ticket = iif(excluded.ticket IS NULL, NULL, coalesce(ticket, excluded.ticket)),
    machine = excluded.machine, project = excluded.project, uncertain = excluded.uncertain
