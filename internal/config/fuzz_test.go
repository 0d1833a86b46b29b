package config

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"remit/internal/contract"
	"remit/internal/fault"
)

// isRefused reports whether there is an error, which must be one for a user, about a line that text has.
func isRefused(t *testing.T, err error, text string) bool {
	t.Helper()
	if err == nil {
		return false
	}
	if !fault.Is(err, fault.InvalidConfig) && !fault.Is(err, fault.InvalidArgument) && !fault.Is(err, fault.TooLarge) {
		t.Errorf("the error is not about the file: %v", err)
	}
	if e, ok := errors.AsType[lineError](err); fault.From(err).Hint == "" || ok && !hasLine(text, e.line) {
		t.Errorf("the error has no hint, or a line that the file lacks: %v", err)
	}
	return true
}

func hasLine(text string, line int) bool {
	return line >= 1 && line <= 1+strings.Count(text, "\n")+strings.Count(text, "\r")
}

// A policy that loads keeps the promises of [LoadPolicy], and can be stored.
func FuzzLoadPolicy(f *testing.F) {
	f.Add("scope = ['src/']\nchecks = ['make', {name = 'a', run = 'b', timeout = '1d', report = ['*.xml']}]\nlimits.cost_usd = 2")
	f.Add("[setup]\ncommands = ['a']\n[[services]]\nrun = 'a'\nready = 'b'\n[network]\nmode = 'private'\nallow = ['*.a.invalid']")
	f.Add("version = 2\n<<<<<<< HEAD\n[review]\nrounds = nan")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := policyFrom(t, text)
		if isRefused(t, err, text) {
			return
		}
		names := map[string]bool{"": true}
		for _, c := range p.Checks {
			if names[c.Name] || c.Timeout <= 0 || c.Run == "" {
				t.Errorf("a check is %+v", c)
			}
			names[c.Name] = true
		}
		if len(p.Scope) == 0 || p.Review.Rounds < 1 || p.Limits.Timeout <= 0 || len(p.Setup.Commands) > 0 && p.Setup.Timeout <= 0 {
			t.Errorf("the policy is %+v", p)
		}
		var stored contract.Policy
		data, err := json.Marshal(p)
		must(t, errors.Join(err, json.Unmarshal(data, &stored)))
		if again, _ := json.Marshal(stored); string(again) != string(data) {
			t.Errorf("%s is stored as %s", data, again)
		}
	})
}

// A user config that loads has absolute paths, and reads the same after a comment.
func FuzzLoadUser(f *testing.F) {
	f.Add("parallel = 2\nrepos = ['~/src/*']\n[opencode]\nmodel = 'a/b'\nvariant = 'high'\n[ponytail]\ndir = '~/p'\n")
	f.Add("[profiles.a]\nrepos = ['/a']\nenv = ['A']\nread = ['~/b']\nports = [5432]\n")
	f.Fuzz(func(t *testing.T, text string) {
		u, err := userFrom(t, text, "/home")
		if isRefused(t, err, text) {
			return
		}
		if dir := u.Ponytail.Dir; dir != "" && !filepath.IsAbs(dir) {
			t.Errorf("Ponytail is in %q", dir)
		}
		if strings.ContainsAny(text, "\r\x00") || !utf8.ValidString(text) {
			return // Its line ends, or its encoding, are not those of the comment.
		}
		if again, err := userFrom(t, text+"\n# parallel = 9\n", "/home"); err != nil || !reflect.DeepEqual(again, u) {
			t.Errorf("a comment makes %+v of %+v (%v)", again, u, err)
		}
	})
}

// Each task of a batch has a lane, and each mistake a cause and a line.
func FuzzLoadBatch(f *testing.F) {
	f.Add("review = 'joint'\n[defaults]\npatience = '8h'\n[[tasks]]\nid = 'a'\ntask = '''\nb'''\n[[tasks]]\nlane = 'other'\nscop = 1")
	f.Add("tasks = [{id = 1, depends_on = [['a']]}, 2]\ncost_usd = inf")
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(t.TempDir(), "batch.toml")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		b, err := LoadBatch(path)
		if isRefused(t, err, text) {
			return
		}
		for _, m := range b.Mistakes {
			if !hasLine(text, m.Line) || m.Cause == "" || m.Hint == "" {
				t.Errorf("a mistake is %+v", m)
			}
		}
		for _, task := range b.Tasks {
			line := task.Line("id")
			if task.Lane != contract.Coding && task.Lane != contract.Other || !hasLine(text, line) || task.Has("id") && !task.Spans(line) {
				t.Errorf("the task on line %d is %+v", line, task.TaskTable)
			}
		}
	})
}

// Text comes out as UTF-8 within its limit, and the same from either UTF-16.
func FuzzReadText(f *testing.F) {
	for _, seed := range []string{"a\r\nb", "\ufeffé\r😀", "\xff\xfea\x00", "a\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		const limit = 200
		text, err := ReadText(strings.NewReader(data), "input", limit)
		if isRefused(t, err, data) {
			return
		}
		if len(text) > limit || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			t.Errorf("the text is %q", text)
		}
		if !utf8.ValidString(data) {
			return
		}
		for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
			if wide, err := ReadText(strings.NewReader(inUTF16("\ufeff"+data, order)), "input", 4*limit); wide != text {
				t.Errorf("UTF-16 gives %q (%v), want %q", wide, err, text)
			}
		}
	})
}

// Whatever a project's manifests hold, the proposal for it loads.
func FuzzPropose(f *testing.F) {
	manifests := []string{"package.json", "Makefile", "go.work", "Cargo.toml", "pom.xml", "pnpm-workspace.yaml", "pyproject.toml"}
	for i, seed := range []string{
		`{"scripts": {"test": "jest"}, "workspaces": ["a"], "packageManager": "pnpm@9"}`,
		"lint test: a\n\t@true\n", "use (\n\t./a\n)\n", "[workspace]\nmembers = ['a']\n",
		"<project><modules><module>a</module></modules></project>", "packages:\n  - 'a'\n",
		"[project]\nname = 'a'\n[project.optional-dependencies]\ntest = ['pytest']\n[tool.ruff]\n",
	} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		content := files{"a/go.mod": "module a\n", "a/package.json": tested, manifests[int(kind)%len(manifests)]: text}
		proposedPolicy(t, repositoryOf(t, content))
	})
}
