package config

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/realpath"
)

type (
	files = map[string]string
	lines = []string
)

const (
	nodeApp = `{"scripts": {"test": "jest", "lint": "eslint .", "build": "tsc --watch"},
		"devDependencies": {"jest": "1"}}`
	tested = `{"scripts": {"test": "jest"}}`
	// placeholder is what npm init writes.
	placeholder = `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`
	srcFirst    = "PYTHONPATH=src${PYTHONPATH:+:$PYTHONPATH} "
)

// A proposalCase is a repository, with the checks and the setup to propose.
// A check outside the root is written "DIR: COMMAND".
type proposalCase struct {
	files         files
	checks, setup lines
}

func testProposals(t *testing.T, cases map[string]proposalCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			root := repositoryOf(t, tc.files)
			policy := proposedPolicy(t, root)
			checks := lists.Map(policy.Checks, func(c contract.Check) string {
				return strings.TrimPrefix(string(c.Dir)+": "+string(c.Run), ": ")
			})
			setup := lists.Map(policy.Setup.Commands, func(c contract.Command) string { return string(c) })
			if diff := cmp.Diff(tc.checks, checks) + cmp.Diff(tc.setup, setup); diff != "" {
				t.Error(diff)
			}
			for _, lockfile := range policy.Setup.Lockfiles {
				if _, ok := tc.files[string(lockfile)]; !ok && !strings.Contains(string(lockfile), "*") {
					t.Errorf("there is no lockfile %s", lockfile)
				}
			}
		})
	}
}

func TestAProposalLoadsAndNamesOnlyWhatExists(t *testing.T) {
	goChecks, npmChecks := lines{"go vet ./...", "go test ./..."}, lines{"npm run lint", "npm run test"}
	testProposals(t, map[string]proposalCase{
		"empty":        {},
		"go":           {files{"go.mod": "", "go.sum": ""}, goChecks, lines{"go mod download"}},
		"go, vendored": {files{"go.mod": "", "go.sum": "", "vendor/modules.txt": ""}, goChecks, nil},
		"npm":          {files{"package.json": nodeApp, "package-lock.json": ""}, npmChecks, lines{"npm ci"}},
		"npm, ignored lockfile": {
			files{"package.json": nodeApp, "package-lock.json": "", ".gitignore": "package-lock.json"},
			npmChecks,
			lines{"npm install --no-package-lock"},
		},
		"npm, placeholder": {files: files{"package.json": placeholder, "package-lock.json": ""}},
		"npm, broken":      {files: files{"package.json": "{"}},
		"pnpm": {
			files{"package.json": nodeApp, "pnpm-lock.yaml": "", "pnpm-workspace.yaml": ""},
			lines{"pnpm run lint", "pnpm run test"},
			lines{"pnpm install --frozen-lockfile"},
		},
		"yarn 1": {
			files{"package.json": nodeApp, "yarn.lock": ""},
			lines{"yarn run lint", "yarn run test"},
			lines{"yarn install --frozen-lockfile"},
		},
		"yarn 4": {
			files{"package.json": nodeApp, "yarn.lock": "#\n__metadata:\n"},
			lines{"yarn run lint", "yarn run test"},
			lines{"yarn install --immutable"},
		},
		"cargo and uv": {
			files{"Cargo.toml": "", "Cargo.lock": "", "pyproject.toml": "pytest", "uv.lock": ""},
			lines{"cargo test", ".venv/bin/python -m pytest"},
			lines{"cargo fetch --locked", "uv sync --locked --all-extras"},
		},
		"cargo, no lockfile": {files{"Cargo.toml": ""}, lines{"cargo test"}, lines{"cargo fetch"}},
		"make": {
			files{"Makefile": ".PHONY: check\nlint := x\nlint: X = 1\nall test: a # runs\n\techo check: x\n"},
			lines{"make test"},
			nil,
		},
		"make over go":    {files{"Makefile": "test:\n", "go.mod": ""}, goChecks, nil},
		"make, a linter":  {files{"Makefile": "lint:\n\t@git diff --check\n"}, lines{"make lint"}, nil},
		"make, no linter": {files{"Makefile": "test:\nlint:\n\tno-such-linter *.c\n"}, lines{"make test"}, nil},
	})
}

func TestEachProjectOfARepositoryIsProposed(t *testing.T) {
	testProposals(t, map[string]proposalCase{
		"go.work and npm": {
			files{
				"go.work":    "go 1.22\nuse (\n\t./api // the server\n)\nreplace x => ./old\n",
				"api/go.mod": "", "api/go.sum": "",
				"api/a.go": "", "old/go.mod": "", "old/a.go": "", "tools/go.mod": "", "tools/tools.go": "",
				"web/package.json": nodeApp,
			},
			lines{
				"api: go vet ./...", "api: go test ./...",
				"old: GOWORK=off go vet ./...", "old: GOWORK=off go test ./...",
				"web: npm run lint", "web: npm run test",
			},
			lines{"cd api && go mod download", "cd web && npm install --no-package-lock"},
		},
		"a module that only holds another": {
			files{"go.mod": "", "a/go.mod": "", "a/a.go": ""}, lines{"a: go vet ./...", "a: go test ./..."}, nil,
		},
		"what is not its own work": {files: files{
			"vendor/x/go.mod": "", "a/testdata/package.json": tested,
			"examples/x/Cargo.toml": "", "a/__fixtures__/pom.xml": "",
			"docs/requirements.txt": "", "deploy/requirements.txt": "",
			"a\nb/go.mod": "", `a\b/go.mod`: "", "~/go.mod": "",
		}},
		"npm workspaces": {
			files{
				"package.json": `{"workspaces": ["./p/*", "!p/own"]}`, "package-lock.json": "",
				"p/a/package.json": nodeApp, "p/b/package.json": "{}", "p/own/package.json": tested,
			},
			lines{
				"npm run --workspaces --if-present lint", "npm run --workspaces --if-present test",
				"p/own: npm run test",
			},
			lines{"npm ci"},
		},
		"npm workspaces with a placeholder": {
			files{"package.json": `{"workspaces": ["*"]}`, "a/package.json": tested, "b/package.json": placeholder},
			lines{"a: npm run test"},
			lines{"npm install --no-package-lock"},
		},
		"npm workspaces that the root tests": {
			files{"package.json": `{"workspaces": ["a/"], "scripts": {"test": "x"}}`, "a/package.json": nodeApp},
			lines{"npm run test"},
			lines{"npm install --no-package-lock"},
		},
		"pnpm workspace": {
			files{
				"pnpm-workspace.yaml": "packages:\n  # apps\n  - 'p/**'\n- q # one\nother:\n  - r\n",
				"package.json":        "{}", "p/a/b/package.json": tested, "q/package.json": tested, "r/package.json": tested,
			},
			lines{"pnpm --recursive run test", "r: npm run test"},
			lines{"pnpm install --no-lockfile"},
		},
		"yarn workspace": {
			files{"package.json": `{"workspaces": {"packages": ["a"]}}`, "yarn.lock": "", "a/package.json": tested},
			lines{"a: yarn run test"},
			lines{"yarn install --frozen-lockfile"},
		},
		"cargo workspace": {
			files{
				"Cargo.toml": "[package]\n[workspace]\nexclude = ['b']", "Cargo.lock": "",
				"a/Cargo.toml": "", "b/Cargo.toml": "",
			},
			lines{"cargo test --workspace", "b: cargo test"},
			lines{"cargo fetch --locked", "cd b && cargo fetch"},
		},
		"maven reactor": {
			files{
				"pom.xml": "<module>a</module>", "a/pom.xml": "<module>b</module>", "a/b/pom.xml": "",
				"mvnw": "#!/bin/sh",
			},
			lines{"./mvnw --batch-mode test"},
			lines{"./mvnw --batch-mode --fail-never dependency:go-offline"},
		},
		"gradle": {
			files{"s/settings.gradle.kts": "", "s/a/build.gradle.kts": "", "s/gradlew": "", "t/build.gradle": ""},
			lines{"s: sh gradlew --no-daemon test", "t: gradle --no-daemon test"},
			lines{"cd s && sh gradlew --no-daemon dependencies", "cd t && gradle --no-daemon dependencies"},
		},
		"makefiles": {
			files{"a/Makefile": "test:\n", "a/lib/Makefile": "test:\n", "b/Makefile": "check:\n"},
			lines{"a: make test", "b: make check"},
			nil,
		},
	})
}

func TestAJavaProposalFindsTheReportsOfEveryModule(t *testing.T) {
	for manifest, report := range map[string]change.Path{
		"pom.xml":      "target/surefire-reports/TEST-a.BTest.xml",
		"build.gradle": "build/test-results/test/TEST-a.BTest.xml",
	} {
		globs := proposedPolicy(t, repositoryOf(t, files{"server/" + manifest: ""})).Checks[0].Report
		if !globs.Covers(report) || !globs.Covers("module/"+report) || globs.Covers("pom.xml") {
			t.Errorf("the report of %s is %q", manifest, globs)
		}
	}
}

func TestPythonIsTestedWithWhatTheOwnerHas(t *testing.T) {
	// This owner's python3 has pytest and attrs.
	bin := filepath.Join(repositoryOf(t, files{
		"bin/python3": "#!/bin/sh\nshift 3\nfor name; do [ $name = pytest -o $name = attrs ] || exit 1; done\n",
	}), "bin")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	const project = "[project]\nname = 'x'\n"
	testProposals(t, map[string]proposalCase{
		"setup.py": {files{"setup.py": "", "tests/test_a.py": "def test_a(): pass"}, lines{"python3 -m pytest"}, nil},
		"src layout": {
			files{
				"pyproject.toml": project + "dependencies = ['attrs>=1', 'win; os_name==\"nt\"']",
				"src/x/a.py":     "", "conftest.py": "",
			},
			lines{srcFirst + "python3 -m pytest"},
			nil,
		},
		"a dependency that the owner lacks": {
			files{
				"py/pyproject.toml": project + "dependencies = ['flask']\noptional-dependencies.test = ['pytest']\n" +
					"[dependency-groups]\ndev = ['mock>1', {include-group = 'x'}]",
				"py/src/x.py": "", "py/tests/test_x.py": "",
			},
			lines{"py: " + srcFirst + ".venv/bin/python -m pytest"},
			lines{
				"cd py && python3 -m venv .venv",
				"cd py && .venv/bin/python -m pip install -e '.[test]' 'mock>1' pytest",
			},
		},
		"pip": {
			files{"requirements.txt": "", "tests/test_a.py": ""},
			lines{".venv/bin/python -m unittest discover -s tests"},
			lines{"python3 -m venv .venv", ".venv/bin/python -m pip install -r requirements.txt"},
		},
	})

	root := repositoryOf(t, files{"requirements.txt": "pytest"})
	t.Setenv("VIRTUAL_ENV", filepath.Join(root, ".venv"))
	if p := proposedPolicy(t, root); p.Checks[0].Run != "python3 -m pytest" || p.Setup.Commands != nil {
		t.Errorf("with an active virtualenv the proposal is %+v", p)
	}
}

func TestAProposalSurvivesOddDirectories(t *testing.T) {
	dirs := lines{" a", "!b", "-c", "d e", "d'e", `größe "$HOME" [1`}
	repository := files{"bin/npm": "#!/bin/sh\nmkdir node_modules\n"}
	for _, dir := range dirs {
		repository[dir+"/package.json"] = nodeApp
	}
	root := repositoryOf(t, repository)
	t.Setenv("PATH", filepath.Join(root, "bin")+":"+os.Getenv("PATH"))
	policy := proposedPolicy(t, root)
	for _, command := range append(policy.Setup.Commands, policy.Setup.Check) {
		sh := exec.Command("sh", "-c", string(command))
		sh.Dir = root
		if out, err := sh.CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", command, err, out)
		}
	}
	for i, dir := range dirs {
		lint, test := policy.Checks[2*i], policy.Checks[2*i+1]
		if string(test.Dir) != dir || test.Concurrent || !lint.Concurrent || contract.Quote(test.Name) != test.Name {
			t.Errorf("the checks of %q are %+v and %+v", dir, lint, test)
		}
		at := change.Path(dir)
		if !policy.Setup.DependsOn(at+"/package.json") || !policy.Setup.Keep.Covers(at+"/node_modules") {
			t.Errorf("the recipe misses %q: %+v", dir, policy.Setup)
		}
	}
}

func TestAProposalIsBounded(t *testing.T) {
	repository := files{}
	for i := range maxProjects + 1 {
		repository[fmt.Sprintf("p%02d/package.json", i)] = tested
	}
	root := repositoryOf(t, repository)
	checks := proposedPolicy(t, root).Checks
	content, err := os.ReadFile(filepath.Join(root, ProjectFile))
	if len(checks) != maxProjects || !strings.Contains(string(content), "not looked at: p20.") {
		t.Errorf("there are %d checks in %s (%v)", len(checks), content, err)
	}
}

// repositoryOf makes a repository, in which the files that begin with #! are executable.
func repositoryOf(t *testing.T, content files) string {
	t.Helper()
	root := realpath.Resolve(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	err := exec.Command("git", "init", "-q", "--template=", root).Run()
	for name, text := range content {
		file, mode := filepath.Join(root, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), mode))
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func proposedPolicy(t *testing.T, root string) contract.Policy {
	t.Helper()
	p, err := Propose(t.Context(), root)
	if err = errors.Join(err, p.Write()); err != nil {
		t.Fatal(err)
	}
	policy, err := LoadPolicy(root)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, p.Content)
	}
	return policy
}
