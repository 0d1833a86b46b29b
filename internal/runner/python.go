package runner

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/proc"
	"remit/internal/python"
	"remit/internal/realpath"
	"remit/internal/workspace"
)

// pythonTimeout bounds how long Python may take to answer. Its startup may run code from the tree.
const pythonTimeout = 30 * time.Second

// askPython finds out which of the tree's projects are installed in the stage's Python. If an editable install
// points into the user's checkout, it sets PYTHONPATH so that the workspace is imported first.
func (s *stage) askPython(ctx context.Context) error {
	argv := python.Question(workspace.Files(s.spec.Workspace), s.site.Repo)
	if argv == nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, pythonTimeout)
	defer cancel()
	var answer head
	if _, err := s.newProcess().run(limited, proc.Command{Argv: argv, Stdout: &answer}, func() {}); err != nil {
		return err
	}
	s.python = python.Parse(answer.kept.String())
	if roots := lists.Filter(s.python.Roots, s.inCheckout); len(roots) > 0 {
		// The sandbox rewrites these paths to point into the workspace.
		roots = append(roots, filepath.SplitList(environ.Get(s.spec.Environ, "PYTHONPATH"))...)
		s.spec.Environ = append(slices.Clip(s.spec.Environ), "PYTHONPATH="+strings.Join(roots, ":"))
	}
	return context.Cause(ctx)
}

// A head keeps the beginning of what is written to it.
type head struct{ kept bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	h.kept.Write(p[:min(len(p), maxPiece-h.kept.Len())])
	return len(p), nil
}

// pythonCopies returns what Python may import in place of the tree.
func (s *stage) pythonCopies() (copies []evidence.Copy) {
	const recipe = "have a [setup] recipe make a virtual environment, with pip install -e"
	editable := lists.Filter(s.python.Roots, s.inCheckout)
	for _, d := range s.python.Distributions {
		switch {
		case !d.Editable:
			what := fmt.Sprintf("the copy of %s that is installed in %s", d.Name, d.Site)
			copies = append(copies, evidence.Copy{What: what, Fix: "uninstall it, or install it with pip install -e"})
		case s.inCheckout(d.Source):
			editable = append(editable, d.Source)
		case !s.inWorkspace(d.Source):
			what := fmt.Sprintf("another checkout, since %s has an editable install of %s", d.Site, d.Source)
			copies = append(copies, evidence.Copy{What: what, Fix: recipe})
		}
	}
	// A sandbox hides the checkout. Without a sandbox, Python still finds a module there that
	// the change has deleted.
	if len(editable) > 0 && s.box.Level == contract.Unconfined {
		what := fmt.Sprintf("your checkout, since %s has an editable install of %s", s.python.Interpreter, editable[0])
		copies = append(copies, evidence.Copy{What: what, Fix: "turn the sandbox on, or " + recipe})
	}
	return copies
}

// runsEditable reports whether a program is a script that imports from the tree, through an editable install.
func (s *stage) runsEditable(program string) bool {
	editable := len(s.python.Roots) > 0 || slices.ContainsFunc(s.python.Distributions, func(d python.Distribution) bool {
		return d.Editable
	})
	// The path of a lent environment's interpreter leads through the workspace, so links are resolved first.
	bin := filepath.Dir(s.python.Interpreter)
	return editable && realpath.Resolve(filepath.Dir(program)) == realpath.Resolve(bin)
}
