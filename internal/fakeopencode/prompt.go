package main

import (
	"slices"
	"strings"
)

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
