package contract

import (
	"slices"
	"testing"

	"remit/internal/fault"
)

func TestParseCommand(t *testing.T) {
	for _, text := range []string{"go test ./...", " a && b | c ", "a\nb\n"} {
		if got, err := ParseCommand(text); err != nil || string(got) != text {
			t.Errorf("ParseCommand(%q) = %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"", " \n", "# comment", `""`, `echo "a`, "a &&", "(a", "a\x00b"} {
		if _, err := ParseCommand(text); !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("ParseCommand(%q) = %v", text, err)
		}
	}
}

func TestPlainCommandsAreSplit(t *testing.T) {
	for command, want := range map[Command][]string{
		"go  test ./... # all":    {"go", "test", "./..."},
		`a 'b $c *' "d \"e\"" ''`: {"a", "b $c *", `d "e"`, ""},
		`a b\ c --x=y HEAD~1`:     {"a", "b c", "--x=y", "HEAD~1"},
		"a \\\n b":                {"a", "b"},
	} {
		if got := command.Argv(); !command.Plain() || !slices.Equal(got, want) {
			t.Errorf("Command(%q).Argv() = %q, want %q", command, got, want)
		}
	}
}

func TestOtherCommandsGoToTheShellVerbatim(t *testing.T) {
	for _, command := range []Command{
		"a && b", "a; b", "a\nb", "a | b", "a &", "! a", "a > f", "X=1 a", "a $X", `a "$X"`, "a $(b)", "a `b`",
		"a *.go", "a ~/b", "a {b,c}", "(a)", "cd dir", "exit 1", "unset X", "export X=1",
	} {
		if got := command.Argv(); command.Plain() || !slices.Equal(got, []string{"sh", "-c", string(command)}) {
			t.Errorf("Command(%q).Argv() = %q", command, got)
		}
	}
}

func TestCommandCalls(t *testing.T) {
	for command, want := range map[Command][][]string{
		"X=1 a b && c 'd e' | f": {{"a", "b"}, {"c", "d e"}, {"f"}},
		"a $X $(b c) *.go d":     {{"a", "d"}, {"b", "c"}},
		"X=1":                    nil,
		"a '":                    nil,
	} {
		if got := command.Calls(); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("Command(%q).Calls() = %q, want %q", command, got, want)
		}
	}
}

func TestProgram(t *testing.T) {
	for command, want := range map[Command]string{
		"pytest -q":                     "pytest",
		"A=1 'my tool' $X >log":         "my tool",
		"cd web && npm test && lint":    "npm",
		"./made-by-the-task":            "",
		"exit 1":                        "",
		"export A=1 && tool":            "",
		". .venv/bin/activate && tool":  "",
		"PATH=bin:$PATH tool":           "",
		"tool || other":                 "",
		"tool | cat":                    "",
		"tool; other":                   "",
		"! tool":                        "",
		"$TOOL test":                    "",
		"if command -v a; then a; fi":   "",
		"tool() { true; } && tool test": "",
	} {
		if got := command.Program(); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
