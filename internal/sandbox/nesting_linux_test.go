package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/contract"
)

// forbidNesting returns a PATH with a bwrap in which the kernel lets no other start, as on Ubuntu.
func forbidNesting(t *testing.T) string {
	t.Helper()
	for _, level := range platformLevels {
		if got, errs := Probe(t.Context(), self(t), level); got != level {
			t.Skip(errs)
		}
	}
	if (Box{Level: contract.Bubblewrap}).ShellLevel() != contract.Bubblewrap {
		t.Skip("nesting is forbidden for every test already")
	}
	bwrap, err := exec.LookPath("bwrap")
	must(t, err)
	if help, _ := exec.Command(bwrap, "--help").Output(); !strings.Contains(string(help), "--disable-userns") {
		t.Skip("this needs bubblewrap 0.8")
	}
	// AppArmor confines what bubblewrap starts. It does not confine those who enter a network's namespaces.
	wrapper := fmt.Sprintf(`#!/bin/sh
case " $* " in *" %s"*) exec %[2]s "$@"; esac
exec %[2]s --unshare-user --disable-userns "$@"
`, networkMode, quote(bwrap))
	return filepath.Dir(newMachine(t, contract.Bubblewrap).write("bin/bwrap", wrapper)) + ":" + os.Getenv("PATH")
}

// TestWithoutNesting repeats the other tests of bubblewrap, with Landlock around the shell.
func TestWithoutNesting(t *testing.T) {
	cmd := exec.Command(self(t), "-test.v", "-test.run=/bubblewrap", "-test.skip=Projects|Unprivileged")
	cmd.Env = append(os.Environ(), "PATH="+forbidNesting(t))
	t.Parallel()
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: TestShellCannotReachItsCaller/bubblewrap") {
		t.Fatalf("%v:\n%s", err, out)
	}
}

func TestLandlockConfinesTheShellWhereBubblewrapDoesNotNest(t *testing.T) {
	t.Setenv("PATH", forbidNesting(t))
	m := newMachine(t, contract.Bubblewrap)
	if level, errs := Probe(t.Context(), m.box.Self); level != contract.Bubblewrap {
		t.Fatalf("the level is %s: %v", level, errs)
	}
	if level := m.box.ShellLevel(); level != contract.Landlock {
		t.Fatalf("the shell's level is %s", level)
	}
	m.inHome()
	m.spec.SharedTemp = true
	m.spec.Environ = append(m.spec.Environ, "PATH="+m.path("user/bin")+":/usr/bin:/bin")
	m.allows(`echo service >$TMPDIR/file`)
	m.withShell()
	m.allows(`$SH -ec 'grep service $TMPDIR/file; mktemp; mkdir ~/new; echo >/dev/shm/file'`)
	// The caller would run a program that the shell had put on its PATH.
	m.refuses(`$SH -c 'mkdir $ROOT/user/bin'`)
}
