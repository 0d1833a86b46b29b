package main

import (
	"errors"
	"fmt"
	"strings"
)

// The project whose checks are timed has so many packages, each with so many test files.
const packages, testFiles = 20, 3

// slowTest stands for the tests of one file.
const slowTest = `package p

import (
	"testing"
	"time"
)

func Test%d(t *testing.T) {
	time.Sleep(250 * time.Millisecond)
	if Value() == "" {
		t.Fail()
	}
}
`

// addATest changes the code, and adds to an existing file a test that fails without that.
const addATest = `printf 'package p\n\nfunc Value() string { return "%s" }\n' "$JOB" >p0/p.go
	printf '\nfunc TestNew(t *testing.T) {\n\tif Value() != "%s" {\n\t\tt.Fail()\n\t}\n}\n' "$JOB" >>p0/f0_test.go`

// checking times whole jobs that add a test, in turn with one run of their checks by hand.
func (b *bench) checking() error {
	f := b.newFixture(0)
	f.write("repo/go.mod", "module bench\n\ngo 1.22\n")
	f.write("repo/.remit.toml", `checks = ["go vet ./...", "go test ./..."]`)
	for p := range packages {
		f.write(fmt.Sprintf("repo/p%d/p.go", p), "package p\n\nfunc Value() string { return \"first\" }\n")
		for file := range testFiles {
			f.write(fmt.Sprintf("repo/p%d/f%d_test.go", p, file), fmt.Sprintf(slowTest, file))
		}
	}
	f.sh("git add -A && git commit -qm tests")
	var whole, byHand []span
	for i := range b.runs + 1 {
		j, took := f.job("run", "Edit.\n```fake\nbuilder() {\n"+addATest+"\n}\n```")
		whole = append(whole, took)
		if f.err == nil && !strings.Contains(j.Proved, "1 new, and it fails without the change") {
			f.err = errors.New("the job has proved: " + j.Proved)
		}
		f.sh(fmt.Sprintf("JOB=%d; %s", i, addATest))
		byHand = append(byHand, f.sh("go vet ./... && go test -count=1 ./..."))
		f.sh("git checkout -q .")
	}
	if f.err == nil {
		// The first of each fills its caches. That job also runs the base, which a real builder's turn hides.
		printRatio("Checking a change that adds a test", median(whole[1:]), median(byHand[1:]), "one run of the checks", 1.4)
	}
	return f.close()
}
