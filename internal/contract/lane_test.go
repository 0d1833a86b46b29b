package contract

import (
	"testing"

	"remit/internal/fault"
)

func TestLaneOtherRefusesOnlyOrdersToChangeCode(t *testing.T) {
	orders := []string{
		"Fix the bug in parser.go",
		"fix the login crash",
		"Please implement retries.",
		"Could you refactor the store?",
		"I need you to add a test for empty input",
		"Edit main.go so that it exits with 1",
		"Write a function that parses dates",
		"Rename the variable n to count",
		"Read the issue and fix the bug",
		"Explain why it fails, and then fix it in parser.go",
		"Look at the logs.\n1. Update config.yaml",
		"Fix the date parsing bug in parser.go",
		"Fix the list function in parser.go",
		"Implement the report endpoint in api.go",
		"Refactor the table module",
		"Fix: crash in parser.go",
		"Rename getUser to fetchUser everywhere",
		"Find what is wrong in parser.go and fix it",
		"Behebe den Fehler in parser.go",
	}
	questions := []string{
		"explain how the fix in parser.go works",
		"How would you find and fix the bug in parser.go?",
		"Explain the Add, Remove and Update methods of the cache",
		"Describe the create, update and delete endpoints",
		"Make a recommendation on which package to use",
		`Summarise the commit "parser: fix the crash"`,
		"Write a report explaining the code",
		"Why does the test fail?",
		"Should we refactor the store?",
		"Write a summary of the code in parser.go",
		"Create a list of all functions that log",
		"Review the change to main.go. Do not fix anything.",
		"Update me on the state of the tests",
		"Write the release announcement",
		"Fix the grammar of this email",
		"Make sense of the handler in api.go",
		"What does this do?\n```\nfix the bug in a.go\n```",
	}
	for _, task := range orders {
		if err := Other.Fits(task, ExecutorWorker, false); !fault.Is(err, fault.WrongLane) {
			t.Errorf("%q: got %v, want wrong_lane", task, err)
		}
		if err := Coding.Fits(task, ExecutorWorker, true); err != nil {
			t.Errorf("%q in lane coding: %v", task, err)
		}
	}
	for _, task := range questions {
		if err := Other.Fits(task, ExecutorWorker, false); err != nil {
			t.Errorf("%q: %v", task, err)
		}
	}
}
