package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/tier"
)

// needs skips a test that lacks a program, or fails it in a full run.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	tier.OnlyInFull(t)
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; .ci/full installs it", err)
		}
	}
}

func TestMavenBuildsOfflineWithWhatTheRecipeFetched(t *testing.T) {
	needs(t, "mvn")
	// Debian's packages of the plugins make a repository that needs no network.
	const settings = `<settings><mirrors><mirror>
		<id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror></mirrors>
		<servers><server><id>x</id><password>never-in-a-job-4711</password></server></servers></settings>`
	const pom = `<project><modelVersion>4.0.0</modelVersion>
		<groupId>example</groupId><artifactId>app</artifactId><version>1</version>
		<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
		</project>`
	const policy = `checks = ["mvn -q -o validate", "mvn -q -o compile", "! grep -r never-in-a-job ~/.m2/settings.xml"]
		setup.commands = ["mvn -q compile; rm -r target"]
		review.rounds = 2`
	atEachLevel(t, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, map[string]string{"pom.xml": pom, ".remit.toml": policy, "src/main/java/A.java": "class A {}"})
		w.configure(sandboxSetting(level))
		w.check(writeFiles(w.dir, map[string]string{"home/.m2/settings.xml": settings}))
		j := w.job(job.Ready, "run", fakeTask(`builder() {
			if [ $ROUND = 1 ]; then echo 'class B {'; else echo 'class B {}'; fi >src/main/java/B.java; }`))
		if _, err := os.Stat(filepath.Join(w.dir, "home/.m2/repository")); j.Round != 2 || err == nil {
			t.Errorf("it was ready in round %d, and of the owner's repository: %v", j.Round, err)
		}
	})
}

func TestLefthookInstallsItsHooksInTheWorkspace(t *testing.T) {
	needs(t, "lefthook")
	const policy = `checks = ["lefthook install && test -x .git/hooks/pre-commit && lefthook run pre-commit"]
		setup.commands = ["lefthook install", "test -x .git/hooks/pre-commit"]`
	atEachLevel(t, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, map[string]string{
			".remit.toml": policy, "lefthook.yml": "pre-commit:\n  commands:\n    two:\n      run: grep two a.txt\n",
		})
		lefthook, _ := exec.LookPath("lefthook")
		lefthook, err := filepath.EvalSymlinks(lefthook)
		w.check(err)
		w.env = append(w.env, "PATH="+filepath.Dir(lefthook)+":"+os.Getenv("PATH"))
		w.configure(sandboxSetting(level))
		before, err := fingerprint(filepath.Join(w.repo, ".git"))
		w.check(err)
		w.job(job.Ready, "run", fakeTask(`builder() { tool 'lefthook install' && echo two >a.txt; }`))
		after, err := fingerprint(filepath.Join(w.repo, ".git"))
		w.check(err)
		w.check(matches(after, before))
	})
}

func TestPostgreSQLAsAService(t *testing.T) {
	needs(t, "psql")
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(servers) == 0 {
		t.Fatal("there is no server; .ci/full installs it")
	}
	const policy = `checks = ["psql -h 127.0.0.1 -p %[1]d -U test postgres -v ON_ERROR_STOP=1 -f schema.sql"]
		[[services]]
		name = "db"
		run = '''initdb -N -U test "$TMPDIR/db" && pg_ctl -D "$TMPDIR/db" -o "-p %[1]d -k '' -F" start'''
		ready = "pg_isready -h 127.0.0.1 -p %[1]d"`
	atEachLevel(t, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, map[string]string{"schema.sql": ""})
		w.check(writeFiles(w.repo, map[string]string{".remit.toml": fmt.Sprintf(policy, freePort(w))}))
		w.env = append(w.env, "PATH="+servers[0]+":"+os.Getenv("PATH"))
		w.configure(sandboxSetting(level))
		w.dropRoot() // PostgreSQL refuses root.
		// Each would fail in a database that the other, or its own builder, had used.
		const task = `builder() { echo 'create table t (a int);' >schema.sql
			tool "$(sed -n 's/^checks = ."\(.*\)".$/\1/p' .remit.toml)" && grep -q 'CREATE TABLE' "$OUTPUT" || exit 9; }`
		for _, id := range []string{w.start(task), w.start(task)} {
			w.job(job.Ready, "wait", id)
		}
		w.check(noneLeft(processesOf(w.dir, "postgres")))
	})
}
