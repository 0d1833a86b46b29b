package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// callback carries out one function of the prelude, for the turn in dir.
func callback(dir string) error {
	t := turn{dir: dir}
	data, err := os.ReadFile(t.file("turn"))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &t); err != nil {
		return err
	}
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	words := strings.Split(strings.TrimSuffix(string(input), "\x00"), "\x00")
	if err := t.call(words[0], words[1:]); err != nil {
		return fmt.Errorf("%s: %w", words[0], err)
	}
	return nil
}

func (t turn) call(function string, args []string) error {
	var arg [2]string // those that are left out are empty
	copy(arg[:], args)
	switch function {
	case "tool":
		return t.tool(strings.Join(args, " "))
	case "step":
		return t.step(arg[0])
	case "begin":
		t.startStep()
		return nil
	case "say":
		return t.say(strings.Join(args, " "))
	case "deliver":
		return t.deliver(arg[0])
	case "ask":
		question := fields{"text": arg[0]}
		if len(args) > 1 {
			question["options"] = args[1:]
		}
		return t.reply("remit-question", question, "")
	case "approve":
		return t.approve("resolved", arg[0])
	case "withdraw":
		return t.approve("withdrawn", arg[0])
	case "prove":
		return t.prove(arg[0], args[min(1, len(args)):])
	case "reject":
		return t.reject(arg[0], cmp.Or(arg[1], "high"))
	case "verdict":
		return t.reply("remit-verdict", fields{"summary": "reviewed"}, arg[0])
	case "fail":
		status, err := strconv.Atoi(arg[0])
		if err != nil {
			return err
		}
		return t.fail("APIError", fields{"message": arg[1], "statusCode": status, "isRetryable": false})
	case "forget":
		return t.note(forgetLine)
	case "prompt_has", "prompt_lacks":
		if strings.Contains(t.Prompt, arg[0]) == (function == "prompt_has") {
			return nil
		}
		message := fmt.Sprintf("%s %q failed in the %s's turn %d", function, arg[0], t.Agent, t.N)
		return t.fail("UnknownError", fields{"message": message})
	case "end":
		if _, err := os.Stat(t.file("finished")); err == nil {
			return nil
		}
		return t.end()
	}
	return fmt.Errorf("unknown function %q", function)
}

func (t turn) step(cost string) (err error) {
	dollars := stepCost
	if cost != "" {
		if dollars, err = strconv.ParseFloat(cost, 64); err != nil {
			return err
		}
	}
	t.startStep()
	t.finishStep("tool-calls", dollars)
	return nil
}

func (t turn) tool(command string) error {
	// A file, because a child that is left running would keep a pipe open.
	out, err := os.Create(t.file("output"))
	if err != nil {
		return err
	}
	defer out.Close()
	t.startStep()
	cmd := exec.Command(t.Shell, "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.Workspace, out, out
	var status exitStatus
	if err := wait(cmd); !errors.As(err, &status) {
		return err
	}
	output, err := os.ReadFile(out.Name())
	if err != nil {
		return err
	}
	t.emit("tool_use", "part", fields{"type": "tool", "tool": "bash", "state": fields{
		"status": "completed", "input": fields{"command": command}, "output": string(output), "metadata": fields{"exit": status},
	}})
	t.finishStep("tool-calls", stepCost)
	return status
}

// end gives the agent's default reply.
func (t turn) end() error {
	if t.Agent == "reviewer" {
		return t.approve("resolved", "")
	}
	return t.deliver("")
}

func (t turn) deliver(overlay string) error {
	return t.reply("remit-delivery", fields{"status": "completed", "summary": "done"}, overlay)
}

// rulings gives every finding in the prompt the same status.
func (t turn) rulings(status string) []fields {
	prior := []fields{}
	for _, id := range findingIDs(t.Prompt) {
		prior = append(prior, fields{"id": id, "status": status})
	}
	return prior
}

func (t turn) approve(status, overlay string) error {
	verdict := fields{"verdict": "approve", "summary": "approved", "prior_findings": t.rulings(status)}
	return t.reply("remit-verdict", verdict, overlay)
}

func (t turn) prove(title string, proof []string) error {
	return t.reply("remit-verdict", fields{
		"verdict": "request_changes", "summary": "changes requested", "prior_findings": t.rulings("resolved"),
		"findings": []fields{{"severity": "high", "title": title, "detail": title, "proof": proof}},
	}, "")
}

func (t turn) reject(title, severity string) error {
	findings := []fields{{"severity": severity, "title": title, "detail": title}}
	return t.reply("remit-verdict", fields{"verdict": "request_changes", "summary": "changes requested", "findings": findings}, "")
}

// reply ends the turn with a fenced block. The fields of overlay, a JSON object, replace those of the block.
func (t turn) reply(fence string, block fields, overlay string) error {
	block["job"], block["turn"] = t.Job, t.Turn
	if err := json.Unmarshal([]byte(cmp.Or(overlay, "{}")), &block); err != nil {
		return fmt.Errorf("read %q: %w", overlay, err)
	}
	maps.DeleteFunc(block, func(_ string, value any) bool { return value == nil })
	return t.say(fmt.Sprintf("```%s\n%s\n```", fence, encode(block)))
}

func (t turn) say(text string) error {
	t.startStep()
	t.emit("text", "part", fields{"type": "text", "text": text})
	t.finishStep("stop", stepCost)
	if t.dir == "" { // there is no script to tell
		return nil
	}
	return os.WriteFile(t.file("finished"), nil, 0o600)
}

const stepCost = 0.01

// fields are the members of a JSON object.
type fields map[string]any

func encode[T fields | turn](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func (t turn) emit(kind, key string, body fields) {
	fmt.Printf("%s\n", encode(fields{"type": kind, "timestamp": time.Now().UnixMilli(), "sessionID": t.Session, key: body}))
}

func (t turn) startStep() { t.emit("step_start", "part", fields{"type": "step-start"}) }

func (t turn) finishStep(reason string, cost float64) {
	if strings.HasSuffix(t.Model, "/free") {
		cost = 0
	}
	tokens := fields{"total": 100, "input": 90, "output": 10, "reasoning": 0, "cache": fields{"read": 0, "write": 0}}
	t.emit("step_finish", "part", fields{"type": "step-finish", "reason": reason, "cost": cost, "tokens": tokens})
}

// fail reports an error, and returns the status that OpenCode then exits with.
func (t turn) fail(name string, data fields) error {
	t.emit("error", "error", fields{"name": name, "data": data})
	return exitStatus(1)
}
