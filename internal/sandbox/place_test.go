package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
	"remit/internal/contract"
)

// inHome moves the repository and Remit's data into the user's home, where most have them.
func (m *machine) inHome() {
	const data = "user/.local/share/remit"
	m.write("user/src/repo/file", "the owner's")
	m.write(data+"/work/file", "the job's")
	m.write(data+"/work/.git/config", "")
	m.write(data+"/scratch/file", "")
	m.spec.Repo, m.spec.Workspace = m.path("user/src/repo"), m.path(data+"/work")
	m.spec.Scratch, m.spec.Caches = m.path(data+"/scratch"), m.path(data+"/caches")
	m.spec.Hide = []string{m.spec.Repo, m.path(data)}
	m.spec.Read = []string{m.write(data+"/objects/pack", "text")}
	m.spec.Environ = append(m.spec.Environ, "XDG_DATA_HOME="+m.path("user/.local/share"), "XDG_CONFIG_HOME="+m.path("user/.config"))
}

// bothAllow fails the test unless each script succeeds as a command, and in a worker's shell.
func (m *machine) bothAllow(scripts ...string) {
	m.Helper()
	m.allows(scripts...)
	m.withShell()
	session := m.write("user/.local/share/remit/session/db", "text")
	m.spec.Private.Write = append(m.spec.Private.Write, session)
	m.spec.Private.Read = m.spec.Read
	for _, script := range scripts {
		m.allows("$SH -ec " + quote(script))
	}
	m.allows("cat " + session)
	if m.box.Level != contract.Unconfined {
		m.refuses("$SH -c 'cat " + session + "'")
	}
}

func TestTheWorkspaceAndTheHomeTakeTheUsersPlaces(t *testing.T) {
	atLevels(t, func(m *machine) {
		if m.box.Level != contract.Bubblewrap {
			m.Skip("only bubblewrap can mount")
		}
		m.inHome()
		m.write("user/.config/secret", "text")
		m.spec.Read = append(m.spec.Read, m.write("user/src/lib/x", "text"), m.path("user/src/repo/file"))
		m.spec.Alias = m.path("user/.local/share/remit/history")
		m.write("user/src/repo/.git/objects/pack", "text")
		must(m.T, os.Symlink(m.path("user/src/repo/.git/objects"), m.spec.Alias))
		home := "$ROOT/user"
		if m.box.ShellLevel() == contract.Landlock {
			home = fixedPlaces.home
		}
		m.bothAllow(`test "$(pwd -P)" = $ROOT/user/src/repo; test $HOME = ` + home + `
			test "$(getent passwd $(id -u) | cut -d: -f6)" = $HOME
			grep "the job's" $ROOT/user/src/repo/file; cat ../lib/x ~/.local/share/remit/objects/pack
			cat $ROOT/user/.local/share/remit/history/pack; test ! -e .git/objects
			mkdir -p ~/.config/tool ~/.local/share/tool; test ! -e ~/.config/secret; test ! -e ~/.ssh`)
		if exists(m.path("user/.config/tool")) {
			m.Error("the user's own home was written")
		}
	})
}

func TestARepositoryThatHoldsTheHomeLeavesItsPlaceFree(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.write("user/.cargo/bin/tool", "#!/bin/sh")
		m.spec.Repo, m.spec.Hide = m.path("user"), append(m.spec.Hide, m.path("user"))
		m.spec.Environ = append(m.spec.Environ, "PATH=/usr/bin:/bin:"+m.path("user/.cargo/bin"), "PYTHONPATH="+m.path("user/lib"))
		m.bothAllow(`tool; test $PYTHONPATH = "$(pwd -P)/lib"; test ! -e ~/.ssh; test ! -e .cargo`)
	}, contract.Unconfined)
}

func TestVariablesAndAnActiveEnvironmentLeadToTheWorkspace(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.inHome()
		repo := m.spec.Repo
		m.write("user/src/repo/.venv/pyvenv.cfg", "")
		m.write("user/src/repo/.venv/bin/tool", "#!/bin/sh\nexec python")
		m.write("user/conda/lib/library", "")
		must(m.T, os.Symlink(m.write("user/conda/bin/python", "#!/bin/sh"), repo+"/.venv/bin/python"))
		m.write("user/src/repo/bin/own", "#!/bin/sh\nexit 1")
		m.write("user/.local/share/remit/work/bin/own", "#!/bin/sh")
		must(m.T, os.Symlink("src/repo", m.path("user/link")))
		m.spec.Read = append(m.spec.Read, m.write("user/src/repo/data/big", "text"), repo+"/file")
		m.spec.Environ = append(m.spec.Environ, "PATH="+repo+"/.venv/bin:"+repo+"/bin:/usr/bin:/bin",
			"PYTHONPATH=src:"+m.path("user/link"), "CFLAGS=-O2 -I"+repo+"/include -I"+repo+"2", "DB=sqlite:///"+repo+"/db")
		m.spec.Pass = append(m.spec.Pass, "DB")
		if diff := cmp.Diff([]change.Path{"data/big"}, m.spec.Lendable(false)); diff != "" {
			m.Error(diff)
		}
		m.spec.Lent = m.spec.Lendable(true)
		m.bothAllow(`tool; own; cat data/big; grep "the job's" file; here=$(pwd -P); test $PYTHONPATH = src:$here
			test "$CFLAGS" = "-O2 -I$here/include -I$ROOT/user/src/repo2"; test $DB = sqlite:///$here/db`)
		if m.box.Level != contract.Unconfined {
			m.refuses(`$SH -c 'echo >.venv/bin/tool'`, `$SH -c 'echo >data/big'`)
		}
		m.allows(`test $PATH = /usr/bin:/bin; test -z "$PYTHONPATH"`)
	}, contract.Unconfined)
}

func TestOnlyTheShellsGitRunsWhatTheShellPlants(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.inHome()
		trusted := m.path("user/.local/share/remit/trusted")
		m.allows(`rm -r .git; git init -q; git add file`)
		must(m.T, exec.Command("cp", "-r", m.spec.Workspace+"/.git", trusted).Run())
		m.withShell()
		m.spec.Private.Git = trusted
		m.allows(`$SH -c 'git config core.fsmonitor "touch ran; false"'; git status; git ls-files | grep file; test ! -e ran
			$SH -c 'git status'; test -e ran`)
		if m.box.Level != contract.Unconfined {
			m.refuses(`$SH -c 'echo >>` + trusted + `/config'`)
		}
	}, contract.Unconfined)
}

func TestOnlyCachesOutlastAHome(t *testing.T) {
	atLevels(t, func(m *machine) {
		m.write("user/"+userCache+"/ms-playwright/chromium-1/chrome", "text")
		m.allows(`cd; echo >go/pkg/mod/kept; echo >.cargo/.package-cache; echo >.cache/dropped; echo >.local/dropped
			cd ` + userCache + `/ms-playwright; cat chromium-1/chrome; mkdir firefox-2`)
		// What a command makes of a cache neither leads the host elsewhere, nor fails the next.
		m.allows(`cd "$(dirname "$(readlink ~/.npm/_cacache)")/.."; rm -r .npm .nuget; : >.npm; ln -s $ROOT/source .nuget`)
		m.spec.Scratch = m.path("data")
		m.allows(`echo >~/.npm/_cacache/file`)
		if exists(m.path("source/packages")) {
			m.Error("a planted link was followed")
		}
		m.allows(`cd; cat go/pkg/mod/kept; test ! -e .cache/dropped; test ! -e .local/dropped`)
	}, contract.Unconfined)
}

func TestSettingsPassWithoutTheirLogins(t *testing.T) {
	const secret = "s3cr3t-Tok3n-9x7"
	for name, tt := range map[string]struct{ text, want string }{
		".npmrc": {
			"\uFEFFregistry=https://a.example/\r\n//a.example/:_authToken=SECRET\r\n@x:registry=https://u:SECRET@b.example\r\n; fund=1\r\n" +
				"@y:registry=https://c.example/SECRET/y/\r\nproxy=u:SECRET@proxy:8080\r\n",
			"registry=https://a.example/\r\n",
		},
		".gitconfig": {
			"[user]\n\tname = A B\n\tsigningkey = SECRET\n[core]\n\tfsmonitor = x\n[url \"https://SECRET@h\"]\n\tinsteadOf = h\n",
			"[user]\n\tname = A B\n",
		},
		".config/pip/pip.conf": {
			"[global]\nextra-index-url =\n  https://a.example\n  https://b.example\nindex-url = https://SECRET@c.example\ntimeout: 5\n",
			"[global]\nextra-index-url =\n  https://a.example\n  https://b.example\ntimeout: 5\n",
		},
		".cargo/config.toml": {
			"[registries.a]\nindex = 'i'\ntoken = 'SECRET'\n[build]\ntarget-dir = '/x'\n[env]\nKEY = 'SECRET'\n",
			"[registries]\n[registries.a]\nindex = 'i'\n",
		},
		".m2/settings.xml": {
			`<settings><servers><server><password>SECRET</password></server></servers><mirrors>
			<mirror><id>a</id><mirrorOf>*</mirrorOf><url>file:///r</url></mirror>
			<mirror><url>https://u:SECRET@h</url></mirror></mirrors></settings>`,
			"<settings><offline>false</offline><mirrors><mirror><id>a</id><mirrorOf>*</mirrorOf><url>file:///r</url></mirror></mirrors></settings>",
		},
		".yarnrc.yml": {"npmAuthToken: SECRET\nnpmRegistryServer: \"https://a.example\"\n", "npmRegistryServer: \"https://a.example\"\n"},
	} {
		m := newMachine(t, contract.Unconfined)
		m.write("user/"+name, strings.ReplaceAll(tt.text, "SECRET", secret))
		m.allows("true")
		if got, _ := os.ReadFile(m.spec.Home() + "/" + name); string(got) != tt.want {
			t.Errorf("%s holds %q, want %q", name, got, tt.want)
		}
	}
}
