package main

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"
)

const (
	release1Dir = "testdata/release1"
	// release1Root is where the fixture was made. A mission's hash covers the
	// repository's path, so the fixture is only ever used at this one.
	release1Root = "/srv/remit"
)

// A release1 is a world that remit sees at release1Root.
type release1 struct {
	blackBox
	// ids holds the ids of jobs, batches, missions and leases, by the names that the tests give them.
	ids map[string]string
}

// newRelease1 returns an empty world. It runs the release if the fixture is being rewritten.
func newRelease1(t *testing.T, sandbox string) *release1 {
	t.Helper()
	w := newWorld(t, nil)
	program := remitPath()
	if *release1Rewrite != "" {
		program = w.releasePath()
	}
	tag := "LC_WORLD=" + w.dir
	mounts := []string{
		"bwrap", "--dev-bind", "/", "/", "--tmpfs", "/srv", "--bind", w.dir, release1Root,
		"--ro-bind", program, "/srv/bin/remit", "--ro-bind", fakePath(), "/srv/bin/opencode",
		"--ro-bind", realTools(t).PonytailDir(), "/srv/ponytail", "--chdir", release1Root + "/repo",
		"--setenv", "HOME", release1Root + "/home", "--setenv", "REMIT_HOME", release1Root + "/remit",
		"--setenv", "PATH", "/srv/bin:" + release1Root + "/bin:" + os.Getenv("PATH"), "--setenv", "TZ", "UTC",
	}
	if w.run(mounts[0], append(mounts[1:], "true")...).status != 0 {
		unavailable(t, "bubblewrap cannot mount a directory at %s", release1Root)
	}
	w.env = append(w.env, tag)
	config := "parallel = 1\nsandbox = %q\n[opencode]\npath = '/srv/bin/opencode'\n[ponytail]\ndir = '/srv/ponytail'\n"
	w.check(writeFiles(w.home(), map[string]string{"config.toml": fmt.Sprintf(config, sandbox)}))
	w.check(os.RemoveAll(w.repo))
	w.check(os.Mkdir(w.repo, 0o755))

	r := &release1{w.using(append(mounts, "remit")...), map[string]string{}}
	t.Cleanup(func() {
		r.remit("stop", "--all")
		r.awaitQuiet()
	})
	return r
}

// awaitQuiet waits until the world has no process left.
func (r *release1) awaitQuiet() {
	r.check(eventually(func() error {
		paths, err := filepath.Glob("/proc/[0-9]*/environ")
		for _, path := range paths {
			// Any of them may end meanwhile.
			if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("LC_WORLD="+r.dir+"\x00")) {
				return fmt.Errorf("%s is still there", filepath.Dir(path))
			}
		}
		return err
	}))
}

// expand replaces each $name in text with its id.
func (r *release1) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if r.ids[name] == "" {
			r.t.Fatalf("nothing is named %q", name)
		}
		return r.ids[name]
	})
}

// do runs remit --json with the words of line and then more, and expects an exit status.
func (r *release1) do(status int, line string, more ...string) printed {
	r.t.Helper()
	return r.exits(status, append(strings.Fields(r.expand(line)), more...)...)
}

// save writes the world to release1Dir, as text. None of forbidden may be in it.
func (r *release1) save(forbidden ...string) {
	r.check(os.RemoveAll(filepath.Join(r.home(), "cache")))
	for _, text := range forbidden {
		r.check(errors.Join(absent(text, r.repo), absent(text, r.home())))
	}
	ids, err := json.MarshalIndent(r.ids, "", "  ")
	r.check(err)
	r.check(writeFiles(release1Dir, map[string]string{
		"ids.json": string(ids) + "\n", "remit.sql": r.dumpDatabase(), "files.txtar": r.dumpFiles(),
	}))
}

func (r *release1) dumpDatabase() string {
	lines := []string{"PRAGMA journal_mode = WAL", "BEGIN"}
	lines = append(lines, "PRAGMA user_version = "+r.query("remit.db", "PRAGMA user_version")[0])
	lines = append(lines, r.query("remit.db", "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL")...)
	for _, table := range r.query("remit.db", "SELECT name FROM sqlite_schema WHERE type = 'table'") {
		columns := r.query("remit.db", "SELECT 'quote(' || name || ')' FROM pragma_table_info('"+table+"')")
		for _, row := range r.query("remit.db", "SELECT "+strings.Join(columns, ",")+" FROM "+table) {
			lines = append(lines, "INSERT INTO "+table+" VALUES ("+row+")")
		}
	}
	return strings.Join(lines, ";\n") + ";\nCOMMIT;\n"
}

// dumpFiles returns a txtar whose headers are "PATH MODE", with "dir" or "base64" after it where that applies.
// A directory is listed only if it is empty.
func (r *release1) dumpFiles() string {
	var archive txtar.Archive
	for _, top := range []string{"repo", "remit"} {
		r.check(eachFile(filepath.Join(r.dir, top), func(path string, mode fs.FileMode, content []byte) error {
			name := strings.TrimPrefix(path, r.dir+"/")
			header := fmt.Sprintf("%s %o", name, mode.Perm())
			switch {
			case name == "remit/config.toml" || strings.HasPrefix(name, "remit/remit.db"):
				return nil
			case mode.IsDir():
				if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
					return err
				}
				header += " dir"
			case !mode.IsRegular():
				return nil // A dead supervisor's FIFO.
			case len(content) > 0 && (!utf8.Valid(content) || bytes.Contains(content, []byte{0}) ||
				!bytes.HasSuffix(content, []byte("\n")) || txtar.NeedsQuote(content)):
				header, content = header+" base64", base64.StdEncoding.AppendEncode(nil, content)
			}
			archive.Files = append(archive.Files, txtar.File{Name: header, Data: content})
			return nil
		}))
	}
	return string(txtar.Format(&archive))
}

// load fills the world from release1Dir, and returns all the text that the fixture holds.
func (r *release1) load() (text string) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(release1Dir, name))
		r.check(err)
		text += string(data)
		return data
	}
	r.check(json.Unmarshal(read("ids.json"), &r.ids))
	for _, file := range txtar.Parse(read("files.txtar")).Files {
		r.loadFile(file)
	}
	db, err := sql.Open("sqlite", filepath.Join(r.home(), "remit.db"))
	r.check(err)
	defer db.Close()
	_, err = db.Exec(string(read("remit.sql")))
	r.check(err)
	return text
}

func (r *release1) loadFile(file txtar.File) {
	header := append(strings.Fields(file.Name), "text")
	path, content := filepath.Join(r.dir, header[0]), file.Data
	mode, err := strconv.ParseUint(header[1], 8, 32)
	r.check(err)
	switch header[2] {
	case "dir":
		r.check(os.MkdirAll(path, fs.FileMode(mode)))
		return
	case "base64":
		content, err = base64.StdEncoding.AppendDecode(nil, content)
		r.check(err)
	}
	r.check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.check(os.WriteFile(path, content, fs.FileMode(mode)))
	// A lost job is charged for its time up to the last change of its supervisor's lock.
	r.check(os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
}
