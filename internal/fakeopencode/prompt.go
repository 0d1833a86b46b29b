package main

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// read takes in what the turn is told, and returns its script.
func (t *turn) read(input string, instructions []string) (script string) {
	script, t.input = cutScript(input)
	t.Prompt = t.input
	t.Job, t.Turn, t.Round = header(t.input, "Job"), header(t.input, "Turn"), header(t.input, "Round")
	for _, path := range instructions {
		data, _ := os.ReadFile(path) // OpenCode skips a missing file too
		found, text := cutScript(string(data))
		t.instructions += text
		if strings.HasSuffix(path, "-brief.md") {
			script = cmp.Or(found, script)
			t.Prompt += text
		}
	}
	return script
}

// cutScript returns the first fake block, and the prompt without any.
func cutScript(prompt string) (script, rest string) {
	var first, others strings.Builder
	fence, blocks := "", 0
	for line := range strings.Lines(prompt) {
		trimmed := strings.TrimSpace(line)
		switch {
		case fence == "" && strings.HasPrefix(trimmed, "```") && strings.TrimLeft(trimmed, "`") == "fake":
			fence = strings.TrimSuffix(trimmed, "fake")
			blocks++
		case fence == "":
			others.WriteString(line)
		case trimmed == fence:
			fence = ""
		case blocks == 1:
			first.WriteString(line)
		}
	}
	return first.String(), others.String()
}

// header returns the value on the first line that begins with name and a colon.
func header(prompt, name string) string {
	for line := range strings.Lines(prompt) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// findingIDs returns each id that starts a "### F<n>" heading, once.
func findingIDs(prompt string) []string {
	var ids []string
	for line := range strings.Lines(prompt) {
		rest, ok := strings.CutPrefix(line, "### F")
		number := strings.TrimSuffix(rest, strings.TrimLeft(rest, "0123456789"))
		if ok && number != "" && !slices.Contains(ids, "F"+number) {
			ids = append(ids, "F"+number)
		}
	}
	return ids
}
