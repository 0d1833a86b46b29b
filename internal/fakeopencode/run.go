package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

//go:embed prelude.sh
var prelude string

// A turn is what callbacks need to know of the run that they belong to.
type turn struct {
	Agent, Model, Workspace string
	Job, Turn, Round        string
	Session, Database       string
	N                       int
	Shell                   string
	Instructions            []string
	Prompt                  string

	dir string // holds the files that the script and its callbacks share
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
	t.Shell, t.Instructions = cmp.Or(config.Shell, "/bin/sh"), config.Instructions

	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return fmt.Errorf("read the prompt: %w", err)
	}
	script, prompt := cutScript(string(input))
	t.Prompt, t.Job, t.Turn, t.Round = prompt, header(prompt, "Job"), header(prompt, "Turn"), header(prompt, "Round")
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

	var instructions []byte
	for _, path := range t.Instructions {
		text, _ := os.ReadFile(path) // OpenCode skips a missing file too
		instructions = append(instructions, text...)
	}
	var program strings.Builder
	for name, value := range map[string]string{
		"AGENT": t.Agent, "MODEL": t.Model, "JOB": t.Job, "TURN": t.Turn, "ROUND": t.Round,
		"SESSION": t.Session, "N": strconv.Itoa(t.N), "RESUMED": strconv.Itoa(min(t.N-1, 1)),
		"PROMPT": t.file("prompt"), "INSTRUCTIONS": t.file("instructions"), "OUTPUT": t.file("output"),
		"SHELL_WRAPPER": t.Shell, "_FAKE": self, "_TURN_DIR": t.dir,
	} {
		fmt.Fprintf(&program, "%s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	for name, data := range map[string][]byte{
		"turn": encode(t), "script": []byte(script), "prompt": []byte(t.Prompt), "instructions": instructions,
	} {
		if err := os.WriteFile(t.file(name), data, 0o600); err != nil {
			return err
		}
	}

	cmd := exec.Command("/bin/sh", "-c", program.String()+prelude)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.Workspace, os.Stdout, os.Stderr
	status, err := wait(cmd)
	if err != nil {
		return err
	}
	return status
}

func (t turn) file(name string) string { return filepath.Join(t.dir, name) }
