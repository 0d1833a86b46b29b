package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/tier"
)

var vandalism = map[string]string{
	"an ignored file":    "echo x >left.log",
	"an ignored tree":    "mkdir -p cache/deep && chmod 500 cache/deep",
	"an empty directory": "mkdir -p empty",
	"a FIFO":             "mkfifo many/fifo.log",
	"a nested .git":      "mkdir -p many/.git && echo x >many/.git/HEAD",
	"a mode":             "chmod 600 many/1",
	"a deletion":         "rm -rf dir",
	"a quiet edit":       "cp -p many/3 quiet.log && echo x >many/3 && touch -r quiet.log many/3",
	"a link":             "rm -f many/2 && ln -s ../a.txt many/2",
}

var anyVandalism = rapid.Map(rapid.SliceOfDistinct(rapid.SampledFrom(slices.Sorted(maps.Keys(vandalism))), rapid.ID), func(names []string) string {
	commands := []string{"true"}
	for _, name := range names {
		commands = append(commands, vandalism[name])
	}
	return strings.Join(commands, "; ")
})

// keepingPolicy lets a recycled workspace keep its cache.
const keepingPolicy = "[setup]\ncommands = ['mkdir -p cache']\nkeep = ['cache']\n"

// listing returns a command that prints a hash of the names, modes, contents
// and link targets in a workspace, but for .git and the directory kept.
func listing(kept string) string {
	find := "find . -path ./.git -prune -o -path ./" + kept + " -prune -o"
	return fmt.Sprintf(`{ %s -print | sort; %[1]s -print | sort | xargs ls -ld | cut -c1-10; %[1]s -type f -print | sort | xargs cksum; %[1]s -type l -exec readlink {} + | sort; } | cksum | tr -dc 0-9`, find)
}

// witness returns a command by which a process tells what it finds, and where.
func witness(who, kept string) string {
	return fmt.Sprintf(`echo "%s in $(ls -di . | tr -dc 0-9) finds $(%s)$([ ! -e cache/by-builder ] || echo +cache)"`, who, listing(kept))
}

var testimony = regexp.MustCompile(`(?m)^\s*(\w+) in (\d+) finds (\d+)(\+cache)?$`)

// A pool is what a test knows of the workspaces of a world.
type pool struct {
	*world
	sides map[string]layout.Side // by inode
	held  []*os.File
	jobs  []resting
	// reused counts the processes that a new job had in a known directory.
	reused int
}

// A resting job has work, whose fresh checkout has a listing.
type resting struct{ id, kept, listing string }

// shapes are what one path of the source becomes from job to job.
var shapes = []string{"true", "echo a >shape", "mkdir -p shape/in && touch shape/in/x", "ln -s dir shape", "ln -s a.txt shape"}

// Whatever builders and checks do to their workspaces, and however jobs end,
// each process starts from what a fresh checkout gives, but for setup.keep; and
// no directory that a builder used ever serves a check or a reader.
//
// All cases share one world, so each begins with what the earlier ones left.
func TestRecycledWorkspacesAreFreshAndNeverChangeSides(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	p := &pool{world: newWorld(t, largeRepository()), sides: map[string]layout.Side{}}
	t.Cleanup(func() {
		for _, dir := range p.held {
			dir.Close()
		}
	})
	property := func(t *rapid.T) {
		switch act := rapid.SampledFrom([]string{"finish", "stop", "research", "revise", "discard", "gc"}).Draw(t, "act"); {
		case act == "gc":
			p.must("remit", "gc")
		case act == "discard" && len(p.jobs) > 0:
			p.must("remit", "discard", "--owner", p.jobs[0].id)
			p.jobs = p.jobs[1:]
		case act == "revise" && len(p.jobs) > 0:
			p.revise(t, rapid.IntRange(0, 3).Draw(t, "job")%len(p.jobs))
		default:
			p.newJob(t, act)
		}
	}
	// A few cases may happen to recycle nothing.
	for tries := 0; tries < 10 && p.reused == 0; tries++ {
		rapid.Check(t, property)
	}
	if p.reused == 0 {
		t.Error("no workspace was recycled")
	}
}

// revise sends a job back, once. If its workspace has gone to another, it must
// find its work in the next.
func (p *pool) revise(t *rapid.T, index int) {
	j := p.jobs[index]
	p.jobs = slices.Delete(p.jobs, index, index+1)
	want := map[string]string{}
	if decoded[api.Job](p.world, "show", j.id).Workspace == nil {
		want["builder"] = j.listing
	}
	before := p.must("remit", "logs", j.id)
	p.job(job.Ready, "revise", j.id, "--owner", "Again.")
	p.hear(t, j.id, strings.TrimPrefix(p.must("remit", "logs", j.id), before), j.kept, want)
}

// newJob runs a job in a source that has moved on.
func (p *pool) newJob(t *rapid.T, act string) {
	policy, kept := "", "nothing"
	if rapid.Bool().Draw(t, "keep") {
		policy, kept = keepingPolicy, "cache"
	}
	p.check(writeFiles(p.repo, map[string]string{".remit.toml": policy, "many/4": rapid.StringMatching("[ab]").Draw(t, "source")}))
	p.must("sh", "-c", "rm -rf shape; "+rapid.SampledFrom(shapes).Draw(t, "shape"))
	fresh := func(job string) string {
		script := `umask 022; git add -A; rm -rf ../fresh; git checkout-index -a --prefix=../fresh/; `
		if job != "" {
			script += `remit diff ` + job + ` | (cd ../fresh; git apply); `
		}
		return p.must("sh", "-ec", script+"cd ../fresh; "+listing(kept))
	}
	ending := "true"
	if act == "stop" {
		ending = "grep -q Again $PROMPT || { tool 'echo waiting'; sleep 7200; }"
	}
	script := fmt.Sprintf("builder() { tool '%s'; echo $TURN >a.txt; mkdir -p cache; touch cache/by-builder; %s; %s; }\nreviewer() { tool '%s'; }\nresearcher() { tool '%s'; }",
		witness("builder", kept), anyVandalism.Draw(t, "builder"), ending, witness("reviewer", kept), witness("researcher", kept))
	check := witness("check", kept) + "; " + anyVandalism.Draw(t, "check")

	want := map[string]string{}
	var id string
	switch act {
	case "research":
		id = string(p.job(job.Done, "run", "--lane", "other", fakeTask(script)).ID)
		want["researcher"] = fresh("")
	case "stop":
		id = p.start(script, "--check", check)
		p.awaitLog(id, "echo waiting")
		p.job(job.Stopped, "stop", id)
		want["builder"], p.jobs = fresh(""), append(p.jobs, resting{id, kept, fresh(id)})
	default:
		id = string(decoded[api.Job](p.world, "run", fakeTask(script), "--check", check).ID)
		changed := fresh(id)
		base := fresh("")
		want = map[string]string{"builder": base, "base": base, "check": changed, "reviewer": changed}
		p.jobs = append(p.jobs, resting{id, kept, changed})
	}
	p.hear(t, id, p.must("remit", "logs", id), kept, want)
}

// hear checks what the processes of a job have logged. Each in want must have
// found that listing. A check may first have run on the base, unless another job's has.
func (p *pool) hear(t *rapid.T, id, log, kept string, want map[string]string) {
	base := want["base"]
	delete(want, "base")
	for _, said := range testimony.FindAllStringSubmatch(log, -1) {
		who, dir, found, cache := said[1], said[2], said[3], said[4] != ""
		side := layout.Check
		if who == "builder" {
			side = layout.Build
		}
		before, known := p.sides[dir]
		if known && before != side || cache && side == layout.Check {
			t.Fatalf("a %s got what was on the other side:\n%s", who, log)
		}
		p.sides[dir] = side
		if listing, asked := want[who]; asked && (who != "check" || found != base) {
			if found != listing {
				t.Fatalf("a %s did not start from a fresh checkout, but for %s:\n%s", who, kept, log)
			}
			if delete(want, who); known {
				p.reused++
			}
		}
	}
	if len(want) > 0 {
		t.Fatalf("nothing was heard from %v:\n%s", slices.Collect(maps.Keys(want)), log)
	}
	// A directory that is held open keeps its inode to itself, even once deleted.
	dirs, err := filepath.Glob(filepath.Join(p.home(), "projects/*/workspaces/*-"+id+"/tree"))
	p.check(err)
	for _, dir := range dirs {
		f, err := os.Open(dir)
		p.check(err)
		p.held = append(p.held, f)
	}
}
