package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"golang.org/x/term"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/fault"
	"remit/internal/service"
	"remit/internal/store"
)

// interactive reports whether a person can be asked.
func (a *app) interactive() bool {
	return term.IsTerminal(int(a.stdin.Fd())) && term.IsTerminal(int(a.stderr.file.Fd()))
}

// ask prints prompt, and reads a line from the terminal. It returns "" if the input or ctx ends first.
func (a *app) ask(ctx context.Context, prompt string) string {
	fmt.Fprint(a.stderr.styled, prompt)
	lines := make(chan string, 1)
	go func() {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		if err != nil {
			line = "" // Ctrl-D withdraws what was typed.
		}
		lines <- line
	}()
	var line string
	select {
	case line = <-lines:
	case <-ctx.Done():
	}
	if line == "" {
		a.stderr.Println()
	}
	return strings.TrimSpace(line)
}

func (a *app) confirm(ctx context.Context, question string) bool {
	answer := strings.ToLower(a.ask(ctx, question+" [y/N] "))
	return answer == "y" || answer == "yes"
}

// asOwnerIfNeeded calls do. If the call needs the owner's consent and a person is at the terminal, it asks for
// consent, and calls do again as the owner.
func asOwnerIfNeeded[T any](ctx context.Context, a *app, do func(service.Caller) (T, error)) (T, error) {
	c := a.caller()
	result, err := do(c)
	if !service.NeedsConsent(err) || !a.interactive() {
		return result, err
	}
	a.stderr.printLines(display.Wrap(a.stderr.width(), plain(service.ConsentNotice(err))))
	if !a.confirm(ctx, "Go ahead, as the owner?") {
		return result, fault.New(fault.OwnerRequired, "not confirmed").WithHint("what needed the owner was not done")
	}
	c.Owner = store.ByTerminal
	return do(c)
}

// askQuestion puts a worker's question to the person at the terminal, and returns
// their answer, or "" if there is none. A number picks an option.
func (a *app) askQuestion(ctx context.Context, q api.Question) string {
	if a.json || !a.interactive() {
		return ""
	}
	a.stderr.Println()
	a.stderr.Println(caution.Render("The worker asks:"), q.Text)
	for _, option := range display.Options(q) {
		a.stderr.Println("  " + option)
	}
	return a.ask(ctx, "Your answer (empty to leave it waiting): ")
}
