package service

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
)

// captureBase copies what the job starts from into the project's own store.
func (st *start) captureBase(ctx context.Context) error {
	j, project := st.job, st.host.Project(st.source.Root)
	if st.req.Base == "" {
		base, err := project.Capture(ctx, st.source, st.Withholding(st.source, j.Contract.Policy))
		j.Base = base
		return err
	}
	// A whole id means a job; anything shorter, only if it is no revision.
	parent, findErr := st.findParent(ctx)
	if findErr != nil || len(st.req.Base) < host.IDLength {
		base, err := project.CaptureRevision(ctx, st.source, st.req.Base)
		if !fault.Is(err, fault.NotFound) {
			j.Base = base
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
		return fault.New(fault.WrongState, "job %s cannot be a base: only an accepted job can, and it is %s", parent.ID, parent.State).
			WithHint("remit show %s says what it needs", parent.ID)
	}
	base := parent.Base
	base.Tree = parent.Tree()
	j.Base = base
	j.Parents = []job.Parent{{ID: parent.ID, Tree: parent.Tree()}}
	return nil
}

func (st *start) findParent(ctx context.Context) (*job.Job, error) {
	_, parent, err := st.find(ctx, st.req.Base)
	if err == nil && parent.Repo != st.job.Repo {
		return nil, fault.New(fault.NotFound, "job %s is of another repository", parent.ID)
	}
	return parent, err
}

// admit compares what the task needs with what its worker would really have.
func (st *start) admit(ctx context.Context) error {
	j := st.job
	access := st.Access(st.runner, j, st.level)
	for _, need := range st.needs {
		// An ignored or secret-like file is in the repository, but not in the copy.
		if file, ok := need.Reads(); ok && !filepath.IsAbs(file) {
			held, err := st.host.Project(j.Repo).Holds(ctx, j.Base.Tree, change.Path(file))
			if err != nil {
				return err
			}
			if _, err := os.Lstat(filepath.Join(j.Repo, file)); err == nil && !held && !slices.Contains(access.Read, file) {
				access.Hidden = append(access.Hidden, file)
			}
		}
	}
	j.Admission = contract.Candidate{Lane: j.Lane, Access: access, Scope: j.Scope()}.Admit(st.needs, st.callerHas)
	return nil
}
