package lint

import (
	"strings"
	"testing"
	"unicode/utf8"

	"remit/internal/change"
	"remit/internal/contract"
)

// What is found stands on the line that is named, and a file that stays as it is adds nothing.
func FuzzAdded(f *testing.F) {
	seeds := []struct {
		path change.Path
		text string
	}{
		{"a.go", "//nolint:all\npackage a\nvar s = `//lint:file-ignore`\n"},
		{"a.py", "'''\n# ruff: noqa\n'''\n# pylint: disable=all\n# fmt: off\n# fmt: on\n"},
		{"a.ts", "/* eslint-disable */\n// @ts-nocheck\n"},
		{"a.rs", "\n#![allow(dead_code, reason = \"a\")]\n"},
		{"a.rb", "# rubocop:disable all\n"},
		{"a.c", "// clang-format off\n"},
		{"script", "#!/bin/sh\n# shellcheck disable=SC2086\n"},
		{".eslintignore", "\ufeff# comment\ndist\n!kept\n"},
		{".golangci.yml", "linters:\n  disable:\n  - errcheck\n"},
		{"pyproject.toml", "[tool.ruff]\nignore = [\n  'E501',\n]\n"},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), seed.text)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		path, lines := seeds[int(kind)%len(seeds)].path, strings.Split(text, "\n")
		if again := Added(path, []byte(text), []byte(text)); again != nil {
			t.Errorf("without an edit, %s adds %v", path, again)
		}
		for _, s := range Added(path, []byte{}, []byte(text)) {
			if s.Line < 1 || s.Line > len(lines) || len(s.Text) > maxText || !utf8.ValidString(s.Text) {
				t.Fatalf("%+v is not fit to show", s)
			}
			// An attribute of Rust is reworded, and a setting loses its comment.
			if path != "a.rs" && !strings.Contains(strings.ToValidUTF8(lines[s.Line-1], ""), s.Text) {
				t.Errorf("line %d does not hold %q", s.Line, s.Text)
			}
		}
	})
}

// A check that also runs tests is never taken for a linter alone.
func FuzzOnly(f *testing.F) {
	f.Add("lint", "npx --package a eslint@9 . && make -C x lint,fmt")
	f.Add("types", "env A=1 pnpm run --filter a tsc --noEmit")
	f.Fuzz(func(t *testing.T, name, line string) {
		Only(contract.Check{Name: name, Run: contract.Command(line)})
		run, err := contract.ParseCommand("pytest\n" + line)
		if err == nil && Only(contract.Check{Name: name, Run: run}) {
			t.Errorf("%q only lints", run)
		}
	})
}
