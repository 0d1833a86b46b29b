package debuglog

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAValueThatIsNotZeroAsksForTheLog(t *testing.T) {
	for value, want := range map[string]bool{"": false, "0": false, "1": true, "yes": true} {
		if got := Wanted([]string{Variable + "=" + value}); got != want {
			t.Errorf("%s=%s: wanted is %t", Variable, value, got)
		}
	}
}

func TestACommandLineHasNoValueOfAVariable(t *testing.T) {
	script := func(text string) []string { return []string{"sh", "-c", text} }
	for want, argv := range map[string][]string{
		`git -c core.bare=true log --depth=0 ''`: {"git", "-c", "core.bare=true", "log", "--depth=0", ""},
		`env A=[redacted] make`:                  {"env", "A=one two", "make"},
		`docker run --env=A=[redacted]`:          {"docker", "run", "--env=A=one two"},
		`sh -c 'A=[redacted] B=[redacted] make'`: script(`A=one B="t\"wo "'thr ee' make`),
		`sh -c 'cd x;A=[redacted] make'`:         script(`cd x;A=${B:-one two}\ three make`),
		`sh -c 'env "A=[redacted]" make'`:        script(`env "A=one two" make`),
	} {
		if got := commandLine(argv); got != want {
			t.Errorf("commandLine(%q) = %s, want %s", argv, got, want)
		}
	}
}

func TestLinesAreRedactedAndGoWhereTheyAreSent(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	const secret = `it's a "secret" value`
	file := filepath.Join(t.TempDir(), "debug.log")
	var shown []string
	Start(file, func(line string) { shown = append(shown, line) })
	Hide([]string{secret})

	restore := ToFile()
	slog.Debug("aside")
	restore()
	split := secret[:9] + "\x1b[0m" + secret[9:]
	slog.Debug("step "+secret, "why", errors.New(secret), "split", split, "text", "a\x1b[2J\nb")
	_ = Run(exec.Command("sh", "-c", "exit 3", secret))
	_ = Run(exec.Command("/no/such/program"))

	all := strings.Join(shown, "\n")
	for _, want := range []string{
		`msg="step [redacted]"`, `why=[redacted] split=[redacted] text="a\x1b[2J\nb"`,
		`command="sh -c 'exit 3' [redacted]" dir="" status=3 duration=`, `error="fork/exec /no/such/program`,
	} {
		if !strings.Contains(all, want) {
			t.Errorf("the log lacks %s:\n%s", want, all)
		}
	}
	kept, _ := os.ReadFile(file)
	if len(shown) != 5 || strings.Contains(all, "secret") || !strings.Contains(string(kept), "msg=aside") {
		t.Errorf("shown:\n%s\nin the file:\n%s", all, kept)
	}
}
