package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// forbidNesting gives w a bwrap in which the kernel lets no other start, as on Ubuntu.
func (w *world) forbidNesting() {
	w.t.Helper()
	if !hasLevel(contract.Bubblewrap) || !hasLevel(contract.Landlock) {
		w.t.Skip("this needs both of Linux's levels")
	}
	bwrap, err := exec.LookPath("bwrap")
	w.check(err)
	if !strings.Contains(w.must(bwrap, "--help"), "--disable-userns") {
		w.t.Skip("this needs bubblewrap 0.8")
	}
	wrapper := filepath.Join(w.dir, "bin", "bwrap")
	script := fmt.Sprintf("#!/bin/sh\nexec %s --unshare-user --disable-userns \"$@\"", bwrap)
	w.check(writeFiles(w.dir, map[string]string{"bin/bwrap": script}))
	w.check(os.Chmod(wrapper, 0o755))
	w.env = append(w.env, "PATH="+filepath.Dir(wrapper)+":"+os.Getenv("PATH"))
}

func TestAJobKeepsBubblewrapWhereItCannotNest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.forbidNesting()
	w.dropRoot()
	w.check(matches(w.run("remit", "doctor").stdout, `~ok +sandbox +bubblewrap; Landlock confines the worker's shell`))

	const script = `builder() {
		echo private >"$XDG_DATA_HOME/note" || exit
		for attempt in "cat $XDG_DATA_HOME/note" "cat /proc/$$/environ" "echo forged >>/proc/1/fd/1"; do
			tool "! ($attempt)" || exit
		done
		tool 'mktemp && mkdir ~/new && git log --oneline | grep first && echo two >a.txt && git add a.txt'
	}`
	j := w.job(job.Accepted, "run", "--apply", "--check", "grep -q two a.txt", fakeTask(script))
	if string(*j.Sandbox) != string(contract.Bubblewrap) || *j.Disposal != job.Observed {
		t.Errorf("sandbox %s, disposal %s", *j.Sandbox, *j.Disposal)
	}
}

func TestOpenCodesGitRunsNothingPlantedWhereBubblewrapCannotNest(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, nil, func(w *world, v version) {
		w.forbidNesting()
		w.play(v, sandboxSetting(contract.Bubblewrap), building(
			scripted.Bash(`git config core.fsmonitor "touch $PWD/ran; false" && echo two >a.txt`),
			scripted.Read("a.txt"), scripted.Edit("a.txt", "two", "three"),
		))
		w.job(job.Ready, "run", "--check", "grep three a.txt && test ! -e ran", "Change a.txt.")
	})
}
