package config

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"remit/internal/fault"
	"remit/internal/git"
)

// A Proposal is a [ProjectFile] for the owner to confirm.
type Proposal struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Detected names the tools that the repository was seen to use.
	Detected []string `json:"detected"`
	// Exists is true if something was at Path already.
	Exists  bool `json:"exists"`
	Written bool `json:"written"`
}

// Propose drafts a policy from the files at the root of a repository. It names
// only scripts, targets and lockfiles that a job's workspace would have, and
// runs none of them. [LoadPolicy] takes every proposal.
func Propose(ctx context.Context, repoRoot string) (Proposal, error) {
	listed, err := git.User(repoRoot).List(ctx)
	if err != nil {
		return Proposal{}, fault.From(err)
	}
	d := &draft{root: repoRoot, files: map[string]bool{}, detected: []string{}}
	for _, file := range listed {
		d.files[string(file.Path)] = true
	}
	d.detectGo()
	d.detectNode()
	d.detectCargo()
	d.detectPython()
	d.detectMake()
	p := Proposal{Path: filepath.Join(repoRoot, ProjectFile), Content: d.String(), Detected: d.detected}
	_, err = os.Lstat(p.Path)
	p.Exists = err == nil
	return p, nil
}

// Write creates the file. It never replaces one.
func (p *Proposal) Write() error {
	f, err := os.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Conflict, "%s exists already", p.Path).WithHint("edit it, or move it away first; remit init prints the proposal")
	}
	if err != nil {
		return fault.From(err)
	}
	_, err = f.WriteString(p.Content)
	if err = errors.Join(err, f.Close()); err != nil {
		return fault.From(errors.Join(err, os.Remove(p.Path)))
	}
	p.Written = true
	return nil
}

// A draft collects what is detected in a repository.
type draft struct {
	root  string
	files map[string]bool // all that git tracks or would add

	detected []string
	checks   []draftCheck
	// The parts of the recipe. All of probes must pass for its check to.
	commands, probes, lockfiles, keep []string
	// notes tell what the owner has to decide about the recipe.
	notes []string
}

type draftCheck struct {
	name, run string
	// commentedOut is true for one that may only repeat the others.
	commentedOut bool
}

// present returns those of names that a workspace would have.
func (d *draft) present(names ...string) []string {
	var found []string
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(d.root, name)); err == nil && info.Mode().IsRegular() && d.files[name] {
			found = append(found, name)
		}
	}
	return found
}

func (d *draft) has(names ...string) bool { return len(d.present(names...)) > 0 }

// text joins those of the named files that are present and can be read.
func (d *draft) text(names ...string) string {
	var all strings.Builder
	for _, name := range d.present(names...) {
		if text, err := ReadTextFile(filepath.Join(d.root, name), 16*maxFileSize); err == nil {
			all.WriteString(text + "\n")
		}
	}
	return all.String()
}

func (d *draft) check(name, run string) {
	d.checks = append(d.checks, draftCheck{name: name, run: run})
}

// setUp adds commands to the recipe, with a probe for their output.
func (d *draft) setUp(probe string, lockfiles []string, commands ...string) {
	d.commands = append(d.commands, commands...)
	d.probes = append(d.probes, probe)
	d.lockfiles = append(d.lockfiles, lockfiles...)
}

func (d *draft) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, `# What Remit's jobs may change in this repository, and what they must pass.
# Try the setup and the checks, with no model: remit doctor --setup
version = %d

# The paths that a job may change, and those that it never may.
# scope = ["**"]
# deny = [".github"]

# A change is ready only when every check passes on it. They run in order.
`, formatVersion)
	d.writeChecks(&b)
	d.writeSetup(&b)
	b.WriteString(`
# Under remit guard, the main agent may still edit these paths itself.
# [guard]
# allow = ["**/*.md", "docs"]
`)
	return b.String()
}

func (d *draft) writeChecks(b *strings.Builder) {
	checks := d.checks
	if len(checks) == 0 {
		b.WriteString("# No test command was found. Without one, nothing tests a change.\n")
		checks = []draftCheck{{name: "test", run: "./run-tests", commentedOut: true}}
	}
	for i, c := range checks {
		prefix := ""
		if c.commentedOut {
			prefix = "# "
		}
		if i > 0 {
			b.WriteString("\n")
		}
		fmt.Fprintf(b, "%[1]s[[checks]]\n%[1]sname = %[2]q\n%[1]srun = %[3]q\n", prefix, c.name, c.run)
	}
}

func (d *draft) writeSetup(b *strings.Builder) {
	for _, note := range d.notes {
		fmt.Fprintf(b, "\n# %s\n", note)
	}
	if len(d.commands) == 0 {
		return
	}
	fmt.Fprintf(b, `
# This prepares each workspace, in the sandbox, before any model is called.
[setup]
commands = %s
# It runs again when this command fails, or when one of these files changes.
check = %q
lockfiles = %s
`, tomlList(d.commands), strings.Join(d.probes, " && "), tomlList(d.lockfiles))
	if len(d.keep) > 0 {
		fmt.Fprintf(b, "# What a workspace may keep from one job to the next.\nkeep = %s\n", tomlList(d.keep))
	}
}

// tomlList writes a list of texts, which must be ASCII.
func tomlList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
