package setup

import (
	"os/exec"
	"path/filepath"
	"testing"

	"remit/internal/change"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRestoreTakesOutAdditionsAndSeesAnyOtherChange(t *testing.T) {
	const list = "find . | sort"
	for script, intact := range map[string]bool{
		"true": true,
		"mkdir -p web/deps/.cache/x web/deps/empty; : >web/deps/a/new; ln -s / web/deps/l; chmod 0 web/deps/.cache": true,
		"cp -p web/deps/a/f time; sleep 0.02; echo 2 >web/deps/a/f; touch -r time web/deps/a/f":                     false,
		"rm web/deps/a/f":                     false,
		"rm -r web/deps":                      false,
		"cd web/deps; mv a c; mv b a; mv c b": false,
		"chmod 700 web/deps/a":                false,
		"mv web other; ln -s other web":       false,
	} {
		dir, state := t.TempDir(), State(t.TempDir())
		before := sh(t, dir, "umask 022; mkdir -p web/deps/a web/deps/b; echo 1 >web/deps/a/f; echo 1 >web/deps/b/f; "+list)
		left := []change.Path{"web/deps"}
		must(t, state.TakeInventory(dir, left))
		must(t, state.Finish(Receipt{Job: "j", Left: left}))
		sh(t, dir, script)
		if got := state.Restore(dir); got != intact || intact && sh(t, dir, list) != before {
			t.Errorf("after %s: intact is %v, with\n%s", script, got, sh(t, dir, list))
		}
	}
}

func TestARecipeThatReadLoginsHandsOnOnlyPackages(t *testing.T) {
	for hadLogins, want := range map[bool]string{false: "./.local/bin/tool\n./.npmrc\n", true: "./.local/bin/tool\n"} {
		home, next, state := t.TempDir(), t.TempDir(), State(t.TempDir())
		sh(t, home, "mkdir -p .local/bin; : >.local/bin/tool; : >.npmrc")
		must(t, state.KeepHome(home, hadLogins))
		must(t, state.FillHome(next))
		if got := sh(t, next, "find . -type f | sort"); got != want {
			t.Errorf("with logins %v, the next home has\n%s", hadLogins, got)
		}
	}
}

func TestWhatMavenInstalledIsNotCached(t *testing.T) {
	home, caches, next := t.TempDir(), t.TempDir(), t.TempDir()
	sh(t, home, `mkdir -p .m2/repository; cd .m2/repository; mkdir -p g/dep/1 g/own/1
		touch g/dep/1/dep.jar g/dep/1/x.lastUpdated g/own/1/own.jar g/own/maven-metadata-local.xml`)
	must(t, CollectDownloads(home, caches, false))
	must(t, LendDownloads(caches, next, false))
	if got := sh(t, filepath.Join(next, mavenRepository), "find . -type f"); got != "./g/dep/1/dep.jar\n" {
		t.Errorf("the next home has\n%s", got)
	}
}
