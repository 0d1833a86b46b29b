package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"mvdan.cc/sh/v3/syntax"

	"remit/internal/cli"
)

// A manualPage is what the tests need of one Markdown file.
type manualPage struct {
	anchors, links []string
	// scripts holds the shell text of its code blocks.
	scripts []string
}

var (
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	htmlLink    = regexp.MustCompile(`<\w+ [^>]*(?:href|src|srcset)="([^"]+)"`)
	promptLine  = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)`)
)

// readManual returns the README, the guide for contributors and docs/, by path.
func readManual(t *testing.T) map[string]manualPage {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]manualPage{}
	for _, path := range append(paths, "../../README.md", "../../CONTRIBUTING.md") {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = parseManualPage(source)
	}
	return pages
}

func parseManualPage(source []byte) (p manualPage) {
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			title := strings.ToLower(string(n.Lines().Value(source)))
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-"))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.FencedCodeBlock:
			code := string(n.Lines().Value(source))
			if slices.Contains([]string{"sh", "bash", "shell"}, string(n.Language(source))) {
				p.scripts = append(p.scripts, code)
				break
			}
			for _, line := range promptLine.FindAllStringSubmatch(code, -1) {
				p.scripts = append(p.scripts, line[1])
			}
		}
		return ast.WalkContinue, nil
	})
	for _, link := range htmlLink.FindAllSubmatch(source, -1) {
		p.links = append(p.links, string(link[1]))
	}
	return p
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for path, page := range pages {
		for _, link := range page.links {
			u, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
			if err != nil || u.IsAbs() {
				continue
			}
			target := path
			if u.Path != "" {
				target = filepath.Join(filepath.Dir(path), u.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			} else if u.Fragment != "" && !slices.Contains(pages[target].anchors, u.Fragment) {
				t.Errorf("%s links to %s, which is no heading", path, link)
			}
		}
	}
}

// remitCalls returns the arguments of each call of Remit in a script. Their
// quotes and expansions stay as they are written.
func remitCalls(script string) (calls [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range call.Args {
				words = append(words, script[word.Pos().Offset():word.End().Offset()])
			}
			for _, program := range [][]string{{"remit"}, {"go", "run", "./cmd/remit"}} {
				if n := len(program); len(words) >= n && slices.Equal(words[:n], program) {
					calls = append(calls, words[n:])
				}
			}
		}
		return true
	})
	return calls, nil
}

// checkUsage fails for an unknown command or flag, and for a wrong number of
// arguments. A flag's value may be a placeholder, so a wrong one passes.
func checkUsage(args []string) error {
	root := cli.Commands()
	root.InitDefaultHelpCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	set := func(f *pflag.Flag, value string) error {
		_ = cmd.Flags().Set(f.Name, value)
		return nil
	}
	if err := cmd.Flags().ParseAll(rest, set); err != nil || slices.Contains(rest, "--help") {
		return err
	}
	if !cmd.Runnable() && cmd.Flags().NArg() > 0 {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), cmd.Flags().Arg(0))
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

// This test is not parallel, because making a tree of commands sets a global of Cobra's.
func TestEveryCommandLineInTheManualParses(t *testing.T) {
	for _, wrong := range []string{"frobnicate", "mission frobnicate", "completion csh", "show last --frobnicate", "show a b"} {
		if checkUsage(strings.Fields(wrong)) == nil {
			t.Errorf("remit %s passes for a command line", wrong)
		}
	}
	checked := 0
	for path, page := range readManual(t) {
		for _, script := range page.scripts {
			calls, err := remitCalls(strings.ReplaceAll(script, " BATCH", " b-7k2m")) // Some flags are only for a batch.
			if err != nil {
				t.Errorf("%s: %v, in:\n%s", path, err, script)
			}
			for _, args := range calls {
				if err := checkUsage(args); err != nil {
					t.Errorf("%s: remit %s: %v", path, strings.Join(args, " "), err)
				}
			}
			checked += len(calls)
		}
	}
	if checked < 50 {
		t.Errorf("found only %d command lines", checked)
	}
}
