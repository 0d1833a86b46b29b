package withheld

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/sandbox"
)

// machine is an owner's with much that a job lacks. Each file may be run.
var machine = map[string]string{
	"home/.npmrc": "", "home/.m2/repository/a.jar": "", "home/.config/app/settings.ini": "", "home/.ssh/id_rsa": "",
	"home/.kube/config": "", "home/go/pkg/mod/x/x.go": "", "home/tools/lint": "", "home/remit/remit.db": "",
	"home/src/lib/go.mod": "", "home/odd/bell\a": "",

	"home/src/my app/.env": "export SMTP_URL=hush\nDEBUG=1\n", "home/src/my app/data/big/rows.csv": "",
	"home/src/my app/dist/index.js": "", "home/src/my app/build/x": "", "home/src/my app/key.pem": "",
	"home/src/my app/node_modules/left-pad/index.js": "", "home/src/my app/node_modules/.bin/jest": "",
	"home/src/my app/.venv/pyvenv.cfg": "", "home/src/my app/.venv/bin/pytest": "", "home/src/my app/deleted.txt": "",
	"home/src/my app/.venv/lib/python3.11/site-packages/yaml/x.py": "", "home/src/my app/.pytest_cache/v": "",

	"work/tree/Makefile":       "test:\n\t./scripts/db.sh dist/index.js\nclean:\n\trm -r build .pytest_cache/v\n",
	"work/tree/scripts/db.sh":  `psql "$DATABASE_URL" $SHLVL $XDG_DATA_HOME $ANTHROPIC_API_KEY $REMIT_HOME $LANG $UNSET`,
	"work/tree/load.sh":        "cat $HOME/.config/app/settings.ini ../lib/go.mod dist/index.js",
	"work/tree/src/billing.py": `key = os.environ.get("STRIPE_KEY")`,
	"work/tree/README.md":      "Set $DOCS_TOKEN, and see data/big/rows.csv.",
	"work/tree/.gitignore":     "/data/big\n.env\n",
	"work/scratch/home/.keep":  "",
}

func TestFind(t *testing.T) {
	dir, err := os.MkdirTemp("", "w") // The path of a socket must be short.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	for name, text := range machine {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	home, repo := dir+"/home", dir+"/home/src/my app"
	socket, err := net.Listen("unix", home+"/db.sock")
	must(t, err)
	defer socket.Close()
	must(t, os.Mkdir(dir+"/bin", 0o700))
	must(t, os.Symlink(home+"/tools/lint", dir+"/bin/lint"))
	must(t, syscall.Mkfifo(dir+"/work/tree/pipe.sh", 0o600))
	spec := sandbox.Spec{
		Workspace: dir + "/work/tree", Repo: repo, Scratch: dir + "/work/scratch", Hide: []string{repo, home + "/remit"},
		Pass: []string{"GRANTED_URL"},
		Environ: []string{
			"HOME=" + home, "PATH=" + dir + "/bin", "SHLVL=1", "XDG_DATA_HOME=/x", "LANG=C", "REMIT_HOME=x", "ERROR=1",
			"DATABASE_URL=hush", "STRIPE_KEY=hush", "ANTHROPIC_API_KEY=hush", "DOCS_TOKEN=hush", "GRANTED_URL=hush",
			"KUBECONFIG=" + home + "/.kube/config", "A_1=x", "A_2=x", "A_3=x", "A_4=x", "A_5=x",
		},
	}
	hides, err := sandbox.Box{Level: contract.Landlock, Self: "/bin/sh"}.Hides(spec)
	must(t, err)

	const loaded = `read = ["HOME/.config/app/settings.ini"], read = ["HOME/src/lib"]`
	for name, row := range map[string]struct {
		command, output string
		recipe, moved   bool
		want            string
	}{
		"an honest failure": {
			command: "make test", output: "ERROR build failed: assert 1 == 2 in src/billing.py",
		},
		"a silent one": {command: "grep -q two a.txt"},
		"a file that was deleted": {
			command: "cat deleted.txt", output: "cat: deleted.txt: No such file or directory\nGRANTED_URL",
		},
		"a compiler's error": {
			command: "tsc", output: "Property 'x' is missing in type 'A' but required in type 'B'",
		},
		"a FIFO":           {command: "sh pipe.sh"},
		"a test's own 401": {command: "npm test", output: "expected 200, got 401"},
		"what is never proposed": {
			output: "~/.ssh/id_rsa ~/remit/remit.db ~/go/pkg/mod/x/x.go ~/ ~/src ~/none ~/odd/bell\a",
		},

		"a variable of the command": {command: `test -n "$KUBECONFIG"`, want: `env = ["KUBECONFIG"] (add`},
		"of a script":               {command: "scripts/db.sh", want: `env = ["DATABASE_URL"]`},
		"of a makefile's script": {
			command: "make test", output: "make: *** Error 1",
			want: `env = ["DATABASE_URL"]`,
		},
		"of the output": {output: "KeyError: 'ANTHROPIC_API_KEY'", want: `env = ["ANTHROPIC_API_KEY"]`},
		"of the tree": {
			output: "an API key is required",
			want:   `env = ["DATABASE_URL"], env = ["STRIPE_KEY"], ` + loaded,
		},
		"of too many": {
			output: "A_1 A_2 A_3 A_4 A_5",
			want:   `env = ["A_1"], env = ["A_2"], env = ["A_3"], env = ["A_4"]`,
		},
		"of a .env": {output: "SMTP_URL is undefined", want: `copy = [".env"]`},

		"ignored files": {
			command: ". ./.env && wc data/big/rows.csv",
			want:    `copy = [".env"], copy = ["data/big"]`,
		},
		"a secret-like one": {output: "open SEEN/key.pem: no such file", moved: true, want: `copy = ["key.pem"]`},
		"a build's output":  {output: "cd: build: No such file or directory", want: `copy = ["build"]`},
		"a package":         {output: "Cannot find module 'left-pad'", want: `copy = ["node_modules"] (a`},
		"its program":       {output: "sh: 1: jest: not found", want: `copy = ["node_modules"] (a`},
		"a venv's program": {
			command: ".venv/bin/pytest", output: ".venv/bin/pytest: no such file",
			want: `read = ["REPO/.venv"] (a`,
		},
		"a venv's module": {output: "No module named 'yaml'", want: ` (activate`},

		"paths of a script": {command: "sh load.sh", want: loaded},
		"the real home":     {output: "HOME/.kube/config", want: `read = ["HOME/.kube/config"]`},
		"the private home": {
			output: spec.Home() + "/.kube/config", moved: true,
			want: `read = ["HOME/.kube/config"]`,
		},
		"beside a workspace": {
			output: "open " + dir + "/work/lib/go.mod", moved: true,
			want: `read = ["HOME/src/lib"]`,
		},
		"for a recipe": {
			command: "cat ~/.kube/config", recipe: true,
			want: `setup_read = ["HOME/.kube/config"]`,
		},
		"a registry's login": {
			command: "npm ci", output: "code E401", recipe: true,
			want: `setup_read = ["HOME/.npmrc"]`,
		},
		"offline Maven": {
			output: "Cannot access central in offline mode",
			want:   `read = ["HOME/.m2/repository"]`,
		},
		"a socket":         {output: "dial unix://HOME/db.sock", want: `sockets = ["HOME/db.sock"]`},
		"a hidden program": {output: "lint is not on the PATH", want: `read = ["HOME/tools"]`},
	} {
		t.Run(name, func(t *testing.T) {
			f := Failure{
				Command: contract.Command(cmp.Or(row.command, "run")), Recipe: row.recipe,
				Spec: spec, Seen: repo, Confined: true, Hides: hides,
				LeftOut: []change.Path{
					".env", ".pytest_cache", ".venv", "build", "data/big", "dist", "node_modules", "key.pem",
				},
			}
			if row.moved {
				f.Seen = spec.Workspace
			}
			spell := strings.NewReplacer("HOME/", home+"/", "REPO/", repo+"/", "SEEN/", f.Seen+"/").Replace
			f.Output = spell(row.output)
			got := strings.Join(lists.Map(Find(f), func(l Lack) string {
				line := strings.Join(config.Profile{}.Widen(l.Grant, ""), "")
				if note := strings.Fields(l.Note); len(note) > 0 {
					line += " (" + note[0]
				}
				return line
			}), ", ")
			if want := spell(row.want); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestWord(t *testing.T) {
	profiles := map[string]config.Profile{
		"listed":    {Repos: config.Repos{"/src/**"}, Env: []string{"OLD"}},
		"elsewhere": {Repos: config.Repos{"/other"}},
		"has it":    {Repos: config.Repos{"/src/**"}, Env: []string{"NEW"}},
	}
	const repo = `"/src/app\\[1\\]"`
	for profile, want := range map[string]string{
		"listed":    "set `env = [\"OLD\", \"NEW\"]` under `[profiles.listed]` in FILE",
		"elsewhere": "set `repos = [\"/other\", " + repo + "]` and `env = [\"NEW\"]` under `[profiles.elsewhere]` in FILE",
		"a.b":       "set `repos = [" + repo + "]` and `env = [\"NEW\"]` under `[profiles.\"a.b\"]` in FILE",
		"has it":    "",
		"": "set `repos = [" + repo + "]` and `env = [\"NEW\"]` under `[profiles.app-1-]` in FILE; " +
			"put `profile = \"app-1-\"` at the top of .remit.toml",
	} {
		g := Grantor{File: "FILE", Profiles: profiles, Repo: "/src/app[1]", Profile: profile}
		got := g.Word([]Lack{{What: "the variable NEW", Grant: config.Profile{Env: []string{"NEW"}}}})
		if got.Grant != want || got.EditsPolicy != (profile == "") {
			t.Errorf("with the profile %q:\ngot  %+v\nwant %s", profile, got, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
