package config

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/contract"
)

func TestAProposalLoadsAndNamesOnlyWhatExists(t *testing.T) {
	type files = map[string]string
	type commands = []contract.Command
	const app = `{"scripts": {"test": "jest", "lint": "eslint .", "build": "tsc --watch"}, "devDependencies": {"jest": "1"}}`
	for name, tc := range map[string]struct {
		files         files
		checks, setup commands
	}{
		"empty":        {},
		"go":           {files{"go.mod": "", "go.sum": ""}, commands{"go vet ./...", "go test ./..."}, commands{"go mod download"}},
		"go, vendored": {files{"go.mod": "", "go.sum": "", "vendor/modules.txt": ""}, commands{"go vet ./...", "go test ./..."}, nil},
		"npm":          {files{"package.json": app, "package-lock.json": ""}, commands{"npm run lint", "npm run test"}, commands{"npm ci"}},
		"npm, ignored lockfile": {
			files{"package.json": app, "package-lock.json": "", ".gitignore": "package-lock.json"}, commands{"npm run lint", "npm run test"}, nil,
		},
		"npm, placeholder": {files: files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`, "package-lock.json": ""}},
		"npm, broken":      {files: files{"package.json": "{"}},
		"pnpm": {
			files{"package.json": app, "pnpm-lock.yaml": "", "pnpm-workspace.yaml": ""},
			commands{"pnpm run lint", "pnpm run test"},
			commands{"pnpm install --frozen-lockfile"},
		},
		"cargo and uv": {
			files{"Cargo.toml": "", "Cargo.lock": "", "pyproject.toml": "pytest", "uv.lock": ""},
			commands{"cargo test", ".venv/bin/python -m pytest"},
			commands{"cargo fetch --locked", "uv sync --locked --all-extras"},
		},
		"pip": {
			files{"requirements.txt": "", "tests/test_a.py": ""},
			commands{".venv/bin/python -m unittest discover -s tests"},
			commands{"python3 -m venv .venv", ".venv/bin/python -m pip install -r requirements.txt"},
		},
		"make":         {files{"Makefile": ".PHONY: check\nlint := x\nlint: X = 1\nall test: a # runs\n\techo check: x\n"}, commands{"make test"}, nil},
		"make over go": {files{"Makefile": "test:\n", "go.mod": ""}, commands{"go vet ./...", "go test ./..."}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			policy := proposedPolicy(t, tc.files)
			var checks commands
			for _, check := range policy.Checks {
				checks = append(checks, check.Run)
			}
			if diff := cmp.Diff(tc.checks, checks) + cmp.Diff(tc.setup, policy.Setup.Commands); diff != "" {
				t.Error(diff)
			}
			for _, lockfile := range policy.Setup.Lockfiles {
				if _, ok := tc.files[string(lockfile)]; !ok {
					t.Errorf("there is no lockfile %s", lockfile)
				}
			}
		})
	}
}

func proposedPolicy(t *testing.T, files map[string]string) contract.Policy {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	must(exec.Command("git", "init", "-q", root).Run())
	for name, text := range files {
		must(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	p, err := Propose(t.Context(), root)
	must(err)
	must(p.Write())
	policy, err := LoadPolicy(root)
	must(err)
	return policy
}
