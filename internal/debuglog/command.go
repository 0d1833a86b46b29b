package debuglog

import (
	"log/slog"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Command logs that argv is about to run in dir, with any further attributes.
// The function that it returns logs the end: an exit status, which is negative
// if there is none, and any error.
func Command(dir string, argv []string, attrs ...any) (ended func(status int, err error)) {
	if !started() {
		return func(int, error) {}
	}
	log, began := slog.With("command", commandLine(argv), "dir", dir), time.Now()
	log.Debug("run", attrs...)
	return func(status int, err error) {
		outcome := slog.Int("status", status)
		if status < 0 {
			outcome = slog.Any("error", err)
		}
		log.Debug("ended", outcome, "duration", time.Since(began).Round(time.Microsecond))
	}
}

// Cmd is [Command] for cmd. Call ended with the result of starting or awaiting it.
func Cmd(cmd *exec.Cmd) (ended func(error)) {
	end := Command(cmd.Dir, cmd.Args)
	return func(err error) { end(cmd.ProcessState.ExitCode(), err) }
}

// Run is [exec.Cmd.Run], logged.
func Run(cmd *exec.Cmd) error {
	ended := Cmd(cmd)
	err := cmd.Run()
	ended(err)
	return err
}

// The parts of NAME=value. Within a script, the value is one word of the shell.
const (
	variable     = `([A-Za-z_]\w*=)`
	doubleQuoted = `(?:[^"\\]|\\.)*`
	shellWord    = `(?:"` + doubleQuoted + `"|'[^']*'|\$\([^)]*\)|\$\{[^}]*\}|\\.|[^\s;&|])+`
)

// assignments are compiled only if the log is on. One is a whole argument, such
// as NAME=value or --env=NAME=value; the other is anywhere in a script.
var assignments = sync.OnceValues(func() (argument, inScript *regexp.Regexp) {
	return regexp.MustCompile(`(?s)^(--?[\w-]+=)?` + variable + `.+`), regexp.MustCompile(strings.Join([]string{
		`(")` + variable + doubleQuoted,
		`(')` + variable + `[^']*`,
		`(^|[\s;&|({=\x60])` + variable + shellWord,
	}, "|"))
})

// commandLine renders argv for a person, without the value of any variable.
func commandLine(argv []string) string {
	argument, inScript := assignments()
	words := make([]string, len(argv))
	for i, word := range argv {
		word = clean(word)
		// After -c comes a script, in which a value ends where its word does.
		if i == 0 || argv[i-1] != "-c" {
			word = argument.ReplaceAllString(word, "$1$2[redacted]")
		}
		word = inScript.ReplaceAllString(word, "$1$2$3$4$5$6[redacted]")
		if word == "" || strings.ContainsAny(word, " \t\n'") {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
