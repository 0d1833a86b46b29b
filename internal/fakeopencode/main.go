package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// version repeats opencode.Version, because importing that package would slow every start.
const version = "1.19.5"

// An exitStatus ends the process without a message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	err := dispatch(os.Args[1:])
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "fake opencode:", err)
		os.Exit(2)
	}
}

func dispatch(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "--version":
		fmt.Println(version)
		return nil
	case len(args) > 0 && args[0] == "run":
		return run(args[1:])
	case len(args) > 1 && args[0] == "models":
		return fmt.Errorf("models: Provider not found: %s", args[1]) // OpenCode's words, for one that it lacks
	case len(args) == 2 && args[0] == "callback":
		return callback(args[1])
	}
	return fmt.Errorf("unknown command %q", args)
}

// wait runs cmd. If it could start, the error is its [exitStatus] as a shell would give it.
func wait(cmd *exec.Cmd) error {
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(128 + int(status.Signal()))
	}
	return exitStatus(cmd.ProcessState.ExitCode())
}

//go:embed prelude.sh
var prelude string

// A turn is what callbacks need to know of the run that they belong to.
type turn struct {
	Agent, Model, Workspace string
	Job, Turn, Round        string
	Session, Database       string
	N                       int
	Shell                   string
	Prompt                  string

	input, instructions string // without their scripts
	dir                 string // holds the files that the script and its callbacks share
}

func run(args []string) error {
	t := turn{Database: os.Getenv("OPENCODE_DB")}
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	flags.StringVar(&t.Agent, "agent", "", "")
	flags.StringVar(&t.Model, "model", "", "")
	flags.StringVar(&t.Workspace, "dir", "", "")
	flags.StringVar(&t.Session, "session", "", "")
	format := flags.String("format", "", "")
	flags.String("title", "", "")
	flags.String("variant", "", "")
	flags.String("file", "", "")
	flags.String("log-level", "", "")
	flags.Bool("print-logs", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *format != "json" || t.Agent == "" || t.Workspace == "" || t.Database == "" {
		return errors.New("run needs --format json, --agent, --dir and OPENCODE_DB")
	}
	var config struct {
		Shell        string
		Instructions []string
	}
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("OPENCODE_CONFIG_CONTENT"), "{}")), &config); err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	t.Shell = cmp.Or(config.Shell, "/bin/sh")

	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return fmt.Errorf("read the prompt: %w", err)
	}
	script := t.read(string(input), config.Instructions)
	if err := t.openSession(); err != nil {
		return err
	}
	if script == "" {
		return t.end()
	}
	return t.play(script)
}

// play runs the script, and returns its exit status.
func (t turn) play(script string) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if t.dir, err = os.MkdirTemp("", "fake-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)

	var program strings.Builder
	for name, value := range map[string]string{
		"AGENT": t.Agent, "MODEL": t.Model, "JOB": t.Job, "TURN": t.Turn, "ROUND": t.Round,
		"SESSION": t.Session, "N": strconv.Itoa(t.N), "RESUMED": strconv.Itoa(min(t.N-1, 1)),
		"PROMPT": t.file("prompt"), "INSTRUCTIONS": t.file("instructions"), "OUTPUT": t.file("output"),
		"STDIN": t.file("stdin"), "SHELL_WRAPPER": t.Shell, "_FAKE": self, "_TURN_DIR": t.dir,
	} {
		fmt.Fprintf(&program, "%s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	for name, data := range map[string][]byte{
		"turn": encode(t), "script": []byte(script), "prompt": []byte(t.Prompt),
		"stdin": []byte(t.input), "instructions": []byte(t.instructions),
	} {
		if err := os.WriteFile(t.file(name), data, 0o600); err != nil {
			return err
		}
	}

	cmd := exec.Command("/bin/sh", "-c", program.String()+prelude)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.Workspace, os.Stdout, os.Stderr
	return wait(cmd)
}

func (t turn) file(name string) string { return filepath.Join(t.dir, name) }

// The database has a line for each turn and for each forgotten session. Lines
// are only ever appended, so that turns may share it.
const (
	turnLine   = "turn "
	forgetLine = "forget "
)

// openSession starts or resumes the session, and counts this turn.
func (t *turn) openSession() error {
	t.N = 1
	if t.Session == "" {
		t.Session = fmt.Sprintf("ses_%016x", rand.Uint64())
		return t.note(turnLine)
	}
	data, err := os.ReadFile(t.Database)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.N += strings.Count(string(data), turnLine+t.Session+"\n")
	if t.N == 1 || strings.Contains(string(data), forgetLine+t.Session+"\n") {
		fmt.Fprintln(os.Stderr, "\x1b[91m\x1b[1mError: \x1b[0mSession not found")
		return exitStatus(1)
	}
	return t.note(turnLine)
}

func (t turn) note(kind string) error {
	f, err := os.OpenFile(t.Database, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(kind + t.Session + "\n")
	return errors.Join(err, f.Close())
}
