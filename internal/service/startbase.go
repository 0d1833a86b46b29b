package service

import (
	"context"
	"slices"

	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
)

// captureBase copies what the job starts from into the project's own store.
func (st *start) captureBase(ctx context.Context) (err error) {
	j, project := st.job, st.host.Project(st.source.Root)
	if st.req.Base == "" {
		j.Base, err = project.Capture(ctx, st.source, st.Withholding(st.source, j.Contract.Policy))
		return err
	}
	// A whole job id always means the job. A shorter text means a job only if it is not a revision.
	parent, findErr := st.findParent(ctx, st.req.Base)
	if findErr != nil || len(st.req.Base) < host.IDLength {
		j.Base, err = project.CaptureRevision(ctx, st.source, st.req.Base)
		if !fault.Is(err, fault.NotFound) {
			return err
		}
	}
	switch {
	case fault.Is(findErr, fault.NotFound):
		return fault.New(fault.NotFound, "the base %q is neither a revision nor a job of %s", st.req.Base, j.Repo).
			WithHint("name a commit, a branch, or an accepted job")
	case findErr != nil:
		return findErr
	case parent.State != job.Accepted:
		const unaccepted = "job %s cannot be a base: only an accepted job can, and it is %s"
		return fault.New(fault.WrongState, unaccepted, parent.ID, parent.State).
			WithHint("remit show %s says what it needs", parent.ID)
	case parent.SupersededBy != "":
		const superseded = "job %s cannot be a base: it has been rebased, as job %s"
		return fault.New(fault.WrongState, superseded, parent.ID, parent.SupersededBy).
			WithHint("name that one, once it is accepted")
	}
	j.Base = parent.Base
	j.Base.Tree = parent.Tree()
	j.Parents = []job.Parent{{ID: parent.ID, Tree: parent.Tree()}}
	return nil
}

// findDependencies gives the job its parents, apart from those that have been applied to the work tree.
func (st *start) findDependencies(ctx context.Context) error {
	for _, ref := range st.req.DependsOn {
		parent, err := st.findParent(ctx, ref)
		if err == nil {
			parent, err = st.host.Store.Latest(ctx, parent)
		}
		if err != nil {
			return err
		}
		if parent.State.Strands() {
			return fault.New(fault.WrongState, "the job cannot come after job %s, which is %s", parent.ID, parent.Standing()).
				WithHint("remit show %s says what it needs", parent.ID)
		}
		if parent.Applied != parent.Tree() && !slices.Contains(st.job.ParentIDs(), parent.ID) {
			st.job.Parents = append(st.job.Parents, job.Parent{ID: parent.ID})
		}
	}
	return nil
}

func (st *start) findParent(ctx context.Context, ref string) (*job.Job, error) {
	_, parent, err := st.find(ctx, ref)
	if err != nil {
		return nil, err
	}
	if parent.Repo != st.job.Repo {
		return nil, fault.New(fault.NotFound, "job %s is of another repository or work tree, %s", parent.ID, parent.Repo).
			WithHint("name a job of %s", st.job.Repo)
	}
	return parent, st.host.RefuseStranger(ctx, parent.Contract.Mission)
}
