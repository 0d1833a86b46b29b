// Package debuglog is the log that REMIT_DEBUG turns on. Once it is started,
// whatever is passed to [slog.Debug] is written, redacted, on one line.
// Until then the package does nothing.
package debuglog

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"remit/internal/environ"
	"remit/internal/lazy"
	"remit/internal/redact"
)

// Variable turns the log on, unless it is empty or 0.
const Variable = "REMIT_DEBUG"

// Wanted reports whether an environment asks for the log.
func Wanted(env []string) bool {
	value := environ.Get(env, Variable)
	return value != "" && value != "0"
}

// An output is where the lines go, and what is kept out of them.
type output struct {
	mu       sync.Mutex
	file     string
	show     func(line string) // nil while the lines go to the file
	redactor redact.Redactor
}

// out is the process's one output, as slog has one default logger.
var out output

// Start makes the log slog's default. It passes each line to show or, if show is nil, appends it to
// file. It redacts whatever looks like a key, and the secrets that are given to [Hide].
func Start(file string, show func(line string)) {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.file, out.show = file, show
	handler := slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: redactAttr})
	slog.SetDefault(slog.New(handler).With("pid", os.Getpid()))
}

func started() bool { return slog.Default().Enabled(context.Background(), slog.LevelDebug) }

// Hide keeps secrets out of all later lines.
func Hide(secrets []string) {
	if started() {
		out.mu.Lock()
		defer out.mu.Unlock()
		out.redactor = out.redactor.With(secrets...)
	}
}

// ToFile sends the lines to the file until restore is called, for a caller that
// needs the whole terminal.
func ToFile() (restore func()) {
	out.mu.Lock()
	defer out.mu.Unlock()
	show := out.show
	out.show = nil
	return func() {
		out.mu.Lock()
		defer out.mu.Unlock()
		out.show = show
	}
}

// Write takes one line. It opens the file anew each time, so that the user may delete the file
// whenever they like.
func (o *output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.show != nil {
		o.show(strings.TrimSuffix(string(line), "\n"))
		return len(line), nil
	}
	f, err := os.OpenFile(o.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Write(line)
}

// redactAttr redacts a value before the handler quotes it, which would disguise
// a credential. The quoting then spells out any control character.
func redactAttr(_ []string, a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		a.Value = slog.StringValue(clean(fmt.Sprintf("%+v", a.Value.Any())))
	}
	return a
}

func clean(text string) string {
	out.mu.Lock()
	r := out.redactor
	out.mu.Unlock()
	// An escape sequence within a credential would keep it from being found.
	if plain := redact.Printable(text); r.String(plain) != redact.Printable(r.String(text)) {
		return r.String(plain)
	}
	return r.String(text)
}

// Command logs that argv is about to run in dir, with any further attributes.
// The function that it returns logs the end: an exit status, which is negative
// if there is none, and any error.
func Command(dir string, argv []string, attrs ...any) (ended func(status int, err error)) {
	if !started() {
		return func(int, error) {}
	}
	log := slog.With("command", commandLine(argv), "dir", dir)
	began := time.Now()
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

// These match the assignment of a variable.
var (
	// asArgument matches a whole argument, such as NAME=value or --env=NAME=value.
	asArgument = lazy.Regexp(`(?s)^(--?[\w-]+=)?` + variable + `.+`)
	inScript   = lazy.Regexp(strings.Join([]string{
		`(")` + variable + doubleQuoted,
		`(')` + variable + `[^']*`,
		`(^|[\s;&|({=\x60])` + variable + shellWord,
	}, "|"))
)

// commandLine renders argv for a person, without the value of any variable.
func commandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		word = clean(word)
		// After -c comes a script, in which a value ends where its word does.
		if i == 0 || argv[i-1] != "-c" {
			word = asArgument().ReplaceAllString(word, "$1$2[redacted]")
		}
		word = inScript().ReplaceAllString(word, "$1$2$3$4$5$6[redacted]")
		if word == "" || strings.ContainsAny(word, " \t\n'") {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
