package main

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	_ "modernc.org/sqlite"
)

// releaseCommit is the last release that wrote format 1 of the database.
const releaseCommit = "2930cdb84e0b7585c18f98c9f45788c5e358bdc5"

// buildRelease builds releaseCommit from git's history, once for each machine.
var buildRelease = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	program := filepath.Join(cache, "remit-test", "releases", releaseCommit, "remit")
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(filepath.Dir(program), "source-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	const script = `git -C ../.. archive -o "$2/source.tar" "$1" && cd "$2" && tar -xf source.tar &&
		go build -buildvcs=false ./cmd/remit`
	if out, err := exec.Command("sh", "-c", script, "sh", releaseCommit, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return program, os.Rename(filepath.Join(source, "remit"), program)
})

// releasePath returns the program of releaseCommit.
func (w *world) releasePath() string {
	w.t.Helper()
	program, err := buildRelease()
	if err == nil {
		return program
	}
	if exec.Command("git", "cat-file", "-e", releaseCommit).Run() != nil {
		unavailable(w.t, "this clone lacks commit %.7s: git fetch --unshallow", releaseCommit)
	}
	w.t.Fatalf("build the release: %v", err)
	return ""
}

// A blackBox runs one build of remit in a world, and knows only what it prints.
type blackBox struct {
	*world
	// program is the command line that runs remit.
	program []string
}

// using returns a black box for the remit that program runs.
func (w *world) using(program ...string) blackBox { return blackBox{w, program} }

func (b blackBox) remit(args ...string) result {
	return b.run(b.program[0], slices.Concat(b.program[1:], args)...)
}

// exits runs remit --json, which must exit with status.
func (b blackBox) exits(status int, args ...string) printed {
	b.t.Helper()
	r := b.remit(append([]string{"--json"}, args...)...)
	if r.status != status {
		b.t.Fatalf("remit %.200q exited with %d, want %d:\n%s%s", args, r.status, status, r.stdout, r.stderr)
	}
	return printed{b.world, r.stdout}
}

func (b blackBox) ok(args ...string) printed {
	b.t.Helper()
	return b.exits(0, args...)
}

// until waits for remit show to have a value, and returns what it then printed.
func (b blackBox) until(id, path, want string) (p printed) {
	b.t.Helper()
	b.check(eventually(func() error {
		p = b.ok("show", id)
		return matches(p.get(path), want)
	}))
	return p
}

// printed is JSON that remit printed. Paths and values are those of a script's json command.
type printed struct {
	w    *world
	text string
}

func (p printed) get(path string) string {
	p.w.t.Helper()
	value, err := lookup(p.text, path)
	p.w.check(err)
	return value
}

// has takes pairs of a path and the value that must be there.
func (p printed) has(pairs ...string) printed {
	p.w.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if err := matches(p.get(pair[0]), pair[1]); err != nil {
			p.w.t.Fatalf("%s: %v, in\n%s", pair[0], err, p.text)
		}
	}
	return p
}

// An agent is the client of a black box's MCP server. It makes one call at a time.
type agent struct {
	w      *world
	input  io.Writer
	output *bufio.Reader
	// abort ends a server that does not reply.
	abort func()
}

func (b blackBox) agent(name string) *agent {
	b.t.Helper()
	server := b.command(b.program[0], slices.Concat(b.program[1:], []string{"mcp"})...)
	input, err := server.StdinPipe()
	b.check(err)
	output, err := server.StdoutPipe()
	b.check(err)
	b.check(server.Start())
	a := &agent{b.world, input, bufio.NewReader(output), func() { _ = errors.Join(input.Close(), output.Close()) }}
	b.t.Cleanup(func() { b.check(errors.Join(input.Close(), server.Wait())) })
	a.request("initialize", fmt.Sprintf(
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":%q,"version":"1"}}`, name))
	_, err = fmt.Fprintln(input, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	b.check(err)
	return a
}

func (a *agent) request(method, params string) printed {
	a.w.t.Helper()
	defer time.AfterFunc(patience, a.abort).Stop()
	var line bytes.Buffer
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	a.w.check(json.Compact(&line, []byte(message)))
	_, err := fmt.Fprintln(a.input, line.String())
	a.w.check(err)
	reply, err := a.output.ReadString('\n')
	a.w.check(err)
	return printed{a.w, printed{a.w, reply}.get(".result")}
}

// call returns a tool's reply, even if that is an error. The arguments are JSON.
func (a *agent) call(tool, arguments string) printed {
	a.w.t.Helper()
	reply := a.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
	return printed{a.w, reply.get(".structuredContent")}
}

// query returns the rows that a statement gives in a database of the data directory, with commas between columns.
func (w *world) query(file, statement string) (lines []string) {
	w.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(w.home(), file)+"?_pragma=busy_timeout(60000)")
	w.check(err)
	defer db.Close()
	rows, err := db.Query(statement)
	w.check(err)
	defer rows.Close()
	columns, err := rows.Columns()
	w.check(err)
	for rows.Next() {
		values, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		w.check(rows.Scan(targets...))
		lines = append(lines, strings.Join(values, ","))
	}
	w.check(rows.Err())
	return lines
}
