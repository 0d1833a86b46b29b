package sandbox

import (
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"remit/internal/contract"
	"remit/internal/tier"
)

// withShell gives the command private files, a key, and a shell in $SH.
func (m *machine) withShell() {
	m.Helper()
	shell, err := m.box.Shell(m.spec)
	must(m.T, err)
	m.spec.Private = Private{
		Write: []string{m.write("keys/auth.json", "key"), filepath.Dir(m.write("data/private/session", "text"))},
		Env:   []string{"SH=" + shell, "API_KEY=private-value", "HOME=" + m.path("data/private"), "TZ=private"},
	}
}

func TestFiles(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.spec.Read = []string{m.write("data/objects/pack", "text"), m.path("missing")}
		m.spec.Write = []string{filepath.Dir(m.write("user/.m2/jar", "text"))}
		m.spec.Hide = append(m.spec.Hide, m.write("user/.m2/settings", "key"))
		m.write("other/file", "text")
		m.allows(
			`echo >new; mkdir a b; echo >a/f; ln a/f b/f; rm -r a b; echo >>.git/config`,
			`echo >~/kept; echo >$TMPDIR/file; echo >/dev/null; echo >/dev/stdout`,
			`cat ~/kept $ROOT/data/objects/pack /etc/passwd`,
			`echo >$ROOT/user/.m2/jar; echo >~/.m2/jar`,
			`test "$(pwd -P)" = `+quote(m.box.WorkspacePath(m.spec)),
		)
		m.refuses(
			`cat $ROOT/user/.ssh/id`, `cat ~/.ssh/id`, `cat $ROOT/source/file`, `cat $ROOT/data/state`,
			`cat $ROOT/user/.m2/settings`, `ln -s $ROOT/source/file link; cat link`, `ln $ROOT/source/file hard`,
			`echo >$ROOT/data/new`, `echo >$ROOT/data/objects/pack`, `echo >$ROOT/other/file`,
		)
		// Under bubblewrap these are the private home and the workspace.
		m.run("sh", "-c", `echo >$ROOT/user/planted; echo >$ROOT/source/planted`)
		if exists(m.path("user/planted")) || exists(m.path("source/planted")) {
			m.Error("the user's own files were written")
		}
		m.spec.ReadOnly = true
		m.allows(`cat new; echo >~/more`)
		m.refuses(`echo >new`, `echo >newer`, `rm -f new`)
	})
}

func TestSocket(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.Chdir(m.path("data")) // The whole path may be too long to bind.
		listener, err := net.Listen("unix", "socket")
		must(m.T, err)
		defer listener.Close()
		if m.box.Level == contract.Bubblewrap {
			m.refuses(`test -S $ROOT/data/socket`)
		}
		m.spec.Sockets = []string{m.path("data/socket")}
		m.allows(`test -S $ROOT/data/socket`)
	})
}

func TestPathsThroughLinks(t *testing.T) {
	atLevels(t, func(m *machine) {
		must(m.T, os.Symlink(".", m.path("alias")))
		must(m.T, os.Symlink(m.box.Self, m.path("user/remit")))
		m.write("user/dotfiles/settings", "text")
		must(m.T, os.Symlink("dotfiles/settings", m.path("user/.settings")))
		m.box.Self = m.path("alias/user/remit")
		m.spec.Workspace, m.spec.Scratch = m.path("alias/data/work"), m.path("alias/data/scratch")
		m.spec.Hide = []string{m.path("alias/data"), m.path("alias/source")}
		m.spec.Environ[0] = "HOME=" + m.path("alias/user")
		m.spec.Read = []string{m.path("alias/user/.settings")}
		m.withShell()
		m.allows(`$SH -c 'cat $ROOT/alias/user/.settings ~/.settings >new'`)
		m.refuses(`cat $ROOT/alias/source/file`, `cat $ROOT/source/file`, `cat $ROOT/user/.ssh/id`)
	})
}

func TestToolchainsShowAndCredentialsDoNot(t *testing.T) {
	atLevels(t, func(m *machine) {
		dirs := []string{m.path("user"), "/usr/bin", "/bin"}
		for _, name := range []string{"user/.cargo/bin/a", "user/opt/bin/b", "user/.local/bin/c", "tools/d", "source/bin/e"} {
			dirs = append(dirs, filepath.Dir(m.write(name, "#!/bin/sh\n")))
		}
		for _, name := range []string{
			"user/opt/lib/x", "user/.rustup/x", "user/.local/lib/x", "user/ca.pem", "source/lib/x",
			"user/.cargo/credentials.toml", "user/.cargo/lib/x", "user/.local/share/opencode/auth.json", "user/.npmrc", "xdg/auth.json",
		} {
			m.write(name, "text")
		}
		m.write("user/.config/go/env", "GOMODCACHE=/elsewhere\n")
		m.spec.Environ = append(m.spec.Environ,
			"PATH="+strings.Join(dirs, ":"), "SSL_CERT_FILE="+m.path("user/ca.pem"), "XDG_DATA_HOME="+m.path("xdg"))

		m.allows(`a; b; c; d`, `cat $ROOT/user/opt/lib/x ~/.rustup/x ~/.local/lib/x $SSL_CERT_FILE`,
			`mkdir ~/.cargo/new`, `test $GOMODCACHE = ~/go/pkg/mod`)
		m.refuses(`cat $ROOT/user/.cargo/credentials.toml`, `cat $ROOT/user/.local/share/opencode/auth.json`,
			`cat $ROOT/user/.npmrc`, `cat $ROOT/xdg/auth.json`, `cat $ROOT/source/lib/x`, `echo >~/.rustup/x`)
		if _, exit := m.run("a"); exit.Code != 0 {
			m.Errorf("a program in the command's PATH: %+v", exit)
		}
		if _, exit := m.run("e"); exit.Code != 127 || exit.StartError == "" {
			m.Errorf("a program in the source tree: %+v", exit)
		}
	})
}

func TestShellGetsTheEnvironmentOfACheck(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.spec.Environ = append(m.spec.Environ, "TZ=UTC", "LC_TIME=C", "TOKEN=passed-value", "SECRET=x", "XDG_CACHE_HOME=/x", "GOCACHE=/x")
		m.spec.Pass = append(m.spec.Pass, "TOKEN")
		const list = `env | grep -vE '^(_|SHLVL|OLDPWD)=' | sed 's/^REMIT_MARK=..*/REMIT_MARK=/' | sort`
		check, _ := m.run("sh", "-c", list)
		var names []string
		for line := range strings.Lines(check) {
			name, _, _ := strings.Cut(line, "=")
			names = append(names, name)
		}
		want := []string{"GOFLAGS", "HOME", "LC_TIME", "PATH", "PWD", "REMIT_MARK", "ROOT", "TMPDIR", "TOKEN", "TZ"}
		if m.box.Level != contract.Bubblewrap {
			want = slices.Sorted(slices.Values(append(want, "JAVA_TOOL_OPTIONS", "UV_LINK_MODE")))
		}
		if !slices.Equal(names, want) {
			m.Errorf("a check has %v, want %v", names, want)
		}

		m.withShell()
		shell, _ := m.run("sh", "-c", `$SH -c "$1"`, "sh", list)
		if diff := cmp.Diff(check, shell); diff != "" {
			m.Errorf("-check +shell:\n%s", diff)
		}
		m.allows(`test $API_KEY$TZ = private-valueprivate; echo >~/new; cat $ROOT/keys/auth.json`,
			`mkdir sub; cd sub; $SH -c ': >here; : >$TMPDIR/kept'; test -e here; $SH -c 'cat $TMPDIR/kept'`,
			`$SH -c 'exit 5' || test $? = 5`)
		must(m.T, filepath.WalkDir(m.root, func(path string, _ fs.DirEntry, err error) error {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), "-value") {
				m.Errorf("%s holds a secret", path)
			}
			return err
		}))
	}, contract.Unconfined)
}

func TestWhatACommandPlantsInTheHomeIsRepaired(t *testing.T) {
	atLevels(t, func(m *machine) {
		for _, name := range []string{".cargo/bin/a", ".rustup/a", ".local/lib/a", ".config/go/env"} {
			m.write("user/"+name, "text")
		}
		const home = "data/scratch/home/"
		m.write(home+".rustup/planted/file", "")
		m.write(home+".local", "")
		m.write(home+".config/go/env/file", "")
		must(m.T, os.Symlink(m.path("source"), m.path(home+".cargo")))
		must(m.T, os.Chmod(m.path(home+".config"), 0))
		m.allows(`cd; grep text .cargo/bin/a && grep text .rustup/a && grep text .local/lib/a && grep text .config/go/env`)
		if exists(m.path("source/bin")) {
			m.Error("a planted link was followed")
		}
	}, contract.Unconfined)
}

func TestProbe(t *testing.T) {
	m := newMachine(t, contract.Unconfined)
	tmp := filepath.Dir(m.write("tmp/file", ""))
	t.Setenv("TMPDIR", tmp)
	if err := m.box.prove(t.Context()); err == nil || !strings.Contains(err.Error(), "a hidden file could be read") {
		t.Errorf("without confinement the canary says: %v", err)
	}
	t.Setenv("PATH", filepath.Dir(m.write("bin/bwrap", "#!/bin/sh\necho no user namespaces >&2; exit 1")))
	level, errs := Probe(t.Context(), m.box.Self, contract.Bubblewrap)
	if level != contract.Unconfined || len(errs) != 1 || !strings.Contains(errs[0].Error(), "no user namespaces") {
		t.Errorf("got %s, %v", level, errs)
	}
	if left, _ := os.ReadDir(tmp); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestSeatbeltProfile(t *testing.T) {
	got := seatbeltProfile(view{"/Users/a/work": writable, "/Users/a": hidden, `/Users/a/"b\`: readable})
	want := `(deny file-write*)
(deny file-read-data (subpath "/Users/a"))
(deny file-write* (subpath "/Users/a"))
(allow file-read-data (subpath "/Users/a/\"b\\"))
(deny file-write* (subpath "/Users/a/\"b\\"))
(allow file-read-data (subpath "/Users/a/work"))
(allow file-write* (subpath "/Users/a/work"))
`
	if !strings.Contains(got, want) {
		t.Errorf("got:\n%swant within it:\n%s", got, want)
	}
	for _, exit := range []string{"(deny job-creation)", "(deny appleevent-send)", "(deny lsopen)", "launchservicesd"} {
		// The last matching rule wins.
		if strings.Index(got, exit) < strings.LastIndex(got, "(allow default)") {
			t.Errorf("the profile lacks %s, or overrides it:\n%s", exit, got)
		}
	}
}

// TestProjects uses the toolchains of whoever runs it, and downloads nothing.
func TestProjects(t *testing.T) {
	t.Parallel()
	// The sandbox's build cache is empty, so a test first compiles much of the standard library.
	goScript := `echo 'package hello' >a.go; GOPROXY=off go build`
	if tier.Full() {
		goScript = `printf 'package hello\nimport "testing"\nfunc TestHello(*testing.T) {}' >a_test.go
			GOPROXY=off go test -vet=off`
	}
	for tool, script := range map[string]string{
		"go":      `go mod init hello; ` + goScript,
		"npm":     `echo '{"scripts":{"test":"node -e os.userInfo"}}' >package.json; npm --offline --no-update-notifier test`,
		"python3": `python3 -m venv --without-pip .venv; .venv/bin/python -c 'import multiprocessing as m; m.Lock()'`,
		"cargo":   `cargo init --lib --vcs none --name hello; cargo test --offline --lib`,
	} {
		t.Run(tool, func(t *testing.T) {
			if _, err := exec.LookPath(tool); err != nil {
				t.Skip(err)
			}
			caches := t.TempDir()
			atLevels(t, func(m *machine) {
				m.spec.Environ, m.spec.Caches = os.Environ(), caches
				m.withShell()
				m.allows("$SH -ec " + quote(script))
			}, contract.Unconfined)
		})
	}
}

func TestAProofServesOnlyWhileNothingHasChanged(t *testing.T) {
	if _, known := (Box{}).fingerprint(); !known {
		t.Skip("nothing is remembered on this system")
	}
	if level, errs := Probe(t.Context(), self(t), contract.Bubblewrap); level != contract.Bubblewrap {
		t.Skip(errs)
	}
	m := newMachine(t, contract.Bubblewrap)
	proofs := Proofs(m.path("proofs"))
	// A canary needs a temporary directory, so here only a proof can pass.
	remembered := func() bool {
		defer t.Setenv("TMPDIR", os.Getenv("TMPDIR"))
		t.Setenv("TMPDIR", m.path("missing"))
		level, _ := proofs.Probe(t.Context(), m.box.Self, contract.Bubblewrap)
		return level == contract.Bubblewrap
	}
	for _, change := range []struct {
		name string
		do   func() error
	}{
		{"it was forgotten", proofs.Forget},
		{"it grew old", func() error {
			return os.Chtimes(m.path("proofs/bubblewrap"), time.Time{}, time.Now().Add(-proofLife-time.Minute))
		}},
		{"bwrap changed", func() error {
			t.Setenv("PATH", filepath.Dir(m.write("bin/bwrap", "#!/bin/sh\nexit 1")))
			return nil
		}},
	} {
		if level, errs := proofs.Probe(t.Context(), m.box.Self, contract.Bubblewrap); level != contract.Bubblewrap || !remembered() {
			t.Fatalf("before %s, no proof was kept: %v", change.name, errs)
		}
		if err := change.do(); err != nil || remembered() {
			t.Errorf("the proof served after %s (%v)", change.name, err)
		}
	}
}
