package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/tier"
)

// inWorldAtEachLevel runs test at each level, in a world of its own.
func inWorldAtEachLevel(t *testing.T, files map[string]string, test func(*world, contract.Confinement)) {
	t.Helper()
	atEachLevel(t, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, files)
		w.configure(sandboxSetting(level))
		test(w, level)
	})
}

// prependPath puts directories first on the world's PATH.
func (w *world) prependPath(dirs ...string) {
	w.env = append(w.env, "PATH="+strings.Join(append(dirs, environ.Get(w.env, "PATH")), ":"))
}

// follow makes the edits that advice gives, in place of the user config's profiles.
func (w *world) follow(advice, config string) {
	w.t.Helper()
	var table, lines string
	for _, m := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(advice, -1) {
		switch line := m[1] + "\n"; {
		case strings.HasPrefix(line, "["):
			table = line
		case strings.HasPrefix(line, "profile ="):
			policy, err := os.ReadFile(filepath.Join(w.repo, ".remit.toml"))
			w.check(err)
			w.check(writeFiles(w.repo, map[string]string{".remit.toml": line + string(policy)}))
		default:
			lines += line
		}
	}
	w.configure(config + "\n" + table + lines)
}

// expect checks text against patterns as a script's json command does.
func (w *world) expect(text string, patterns ...string) {
	w.t.Helper()
	for _, pattern := range patterns {
		w.check(matches(text, pattern))
	}
}

// warned returns the messages of j's warnings with the given code.
func warned(j api.Job, code evidence.WarningCode) (text string) {
	for _, warning := range j.Warnings {
		if warning.Code == code {
			text += warning.Message + "\n"
		}
	}
	return text
}

// diagnosed returns the status, message and fix of the lines with the given name.
func diagnosed(exam api.Exam, name string) (text string) {
	for _, d := range exam.Checks {
		if d.Name == name {
			text += string(d.Status) + ": " + d.Message + ": " + d.Fix + "\n"
		}
	}
	return text
}

func TestTheGrantForAFailingCheckWorks(t *testing.T) {
	files := map[string]string{
		".gitignore":  ".env\n",
		".remit.toml": "profile = 'p'\n[review]\nrounds = 1\n[[checks]]\nname = 'test'\nrun = 'sh test.sh'\n",
		"test.sh":     `test -n "$DATABASE_URL" && test -f .env && test -f ~/fixtures.db && test -f ../lib/lib.h`,
	}
	atLevels(t, tier.Sized(levels()[:1], levels()), func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, files)
		w.configure(sandboxSetting(level))
		w.check(writeFiles(w.dir, map[string]string{"repo/.env": "A=hush", "home/fixtures.db": "", "lib/lib.h": ""}))
		w.env = append(w.env, "DATABASE_URL=hush-hush", "UNRELATED_TOKEN=hush-hush")
		j := w.job(job.Blocked, "run", fakeTask("builder() { echo two >a.txt; }"))
		w.expect(warned(j, evidence.WarnWithheld),
			"~^check test .*DATABASE_URL.*\\.env.*fixtures.db.*/lib:", "!~hush|UNRELATED")
		w.expect(*j.Hint, "~^to give the job .* then remit review "+string(j.ID)+"\\. Otherwise.*--waive")
		w.follow(*j.Hint, sandboxSetting(level))
		w.expect(warned(w.job(job.Ready, "review", string(j.ID)), evidence.WarnWithheld), "")
	})
}

func TestWhatSetupServicesAndProgramsLackIsNamedWithNoModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{".gitignore": "/ignored\n", "bin/own": "#!/bin/sh\n", ".remit.toml": `
[setup]
commands = ['test -n "$MIRROR_URL"']
[[services]]
name = "db"
run = 'test -n "$DB_NAME" && touch up'
ready = "test -e up"
[[checks]]
run = "own"
[[checks]]
run = "generated"
`})
	w.check(writeFiles(w.repo, map[string]string{"ignored/generated": "#!/bin/sh\n"}))
	w.must("chmod", "+x", "bin/own", "ignored/generated")
	w.env = append(w.env, "MIRROR_URL=x", "DB_NAME=x")
	w.prependPath(w.repo+"/bin", w.repo+"/ignored")

	task := fakeTask("builder() { echo two >a.txt; }")
	j := w.job(job.Failed, "run", task)
	w.expect(warned(j, evidence.WarnWithheld), "~^setup .*MIRROR_URL")
	w.expect(*j.Hint, "~^to give the job the variable MIRROR_URL.*--reload && remit revise")
	w.follow(*j.Hint, "")

	exam := decoded[api.Exam](w, "doctor", "--setup")
	w.expect(diagnosed(exam, "programs")+diagnosed(exam, "setup"), "~^ok.*\nok.*\n$")
	w.expect(diagnosed(exam, "service db"), "~^fail: .* did not come up")
	repos := "[profiles.repo]\nrepos = ['" + w.repo + "']\n"
	_, env, _ := strings.Cut(diagnosed(exam, "withheld_from_job"), "set `")
	env, _, _ = strings.Cut(env, "`")
	w.expect(env, `env = ["MIRROR_URL", "DB_NAME"]`)
	w.configure(repos + env)

	j = w.job(job.Blocked, "run", task)
	w.expect(*j.Detail+warned(j, evidence.WarnWithheld), "~no model was called.*your ignored")
	w.expect(*j.Hint, "~^to give the job .*`copy = \\[\"ignored\"\\]`.* then remit revise "+string(j.ID)+"$")
	if !tier.Full() {
		return
	}
	w.configure(repos + env + "\ncopy = ['ignored']")
	w.job(job.Ready, "revise", string(j.ID))
}
