package main

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"remit/internal/tier"
)

var startsAJob = regexp.MustCompile(`(?m)(remit|^exits \d) (-C \S+ )?(run|batch) `)

// usualOnFleet names the scripts that use most of what differs on a fleet.
var usualOnFleet = regexp.MustCompile(`a_task_becomes|a_job_outlives|an_accepted_change`)

// TestFleetScript runs scripts of [TestScript] with the fleet as the user's default and the
// condition [fleet]. A full run has each that starts a job.
func TestFleetScript(t *testing.T) {
	t.Parallel()
	servers := fleetServers(t)
	params := scriptParams(t)
	files, err := filepath.Glob(filepath.Join(params.Dir, "*.txtar"))
	for _, file := range files {
		text, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr)
		if startsAJob.Match(text) && (tier.Full() || usualOnFleet.MatchString(filepath.Base(file))) {
			params.Files = append(params.Files, file)
		}
	}
	if err != nil {
		t.Fatal(err)
	}

	local := params
	params.Dir = ""
	params.Setup = func(env *testscript.Env) error {
		s := &scriptedFleet{fleetSettings: servers}
		s.namespace = rand.Text()
		env.Values[scriptedFleetKey{}] = s
		env.Defer(s.stop)
		err := errors.Join(local.Setup(env), s.create())
		env.Vars = append(env.Vars, bucketLogin()...)
		return errors.Join(err, s.restart(env.WorkDir, env.Vars))
	}
	params.Condition = func(name string) (bool, error) {
		if name == "fleet" {
			return true, nil
		}
		return local.Condition(name)
	}
	configure := local.Cmds["configure"]
	params.Cmds["configure"] = func(ts *testscript.TestScript, negated bool, args []string) {
		configure(ts, negated, args)
		ts.Check(ts.Exec("env", "-0"))
		environ := regexp.MustCompile("[^\x00]+").FindAllString(ts.ReadFile("stdout"), -1)
		ts.Check(ts.Value(scriptedFleetKey{}).(*scriptedFleet).restart(ts.Getenv("WORK"), environ))
	}
	testscript.Run(t, params)
}

type scriptedFleetKey struct{}

// A scriptedFleet has one worker. That has a data directory of its own, and
// otherwise the script's home, and its config and environment as they were at
// the last configure.
type scriptedFleet struct {
	fleetSettings
	worker *exec.Cmd
}

func (s *scriptedFleet) restart(work string, environ []string) error {
	s.stop()
	submitter, home := filepath.Join(work, "remit"), filepath.Join(work, "machine")
	err := s.join(submitter)
	config, readErr := os.ReadFile(filepath.Join(submitter, "config.toml"))
	if err := errors.Join(err, readErr, writeFiles(home, map[string]string{"config.toml": string(config)})); err != nil {
		return err
	}
	s.worker = exec.Command(fleetPath(), "worker", "--label", "only")
	s.worker.Env = append(slices.Clip(environ), "REMIT_HOME="+home)
	return startWorker(s.worker, filepath.Join(work, "worker.log"))
}

func (s *scriptedFleet) stop() {
	if s.worker != nil && s.worker.Process != nil {
		_ = s.worker.Process.Signal(syscall.SIGTERM)
		_ = s.worker.Wait()
	}
}
