package report

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	mdtext "github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/history"
	"remit/internal/patch"
	"remit/internal/review"
)

// filled returns a report with said in every text, and n entries in every list.
func filled(said string, n int) Report {
	texts := slices.Repeat([]string{said}, n)
	paths := slices.Repeat([]change.Path{change.Path(said)}, n)
	check := api.CheckResult{Name: said, Command: contract.Command(said), Status: evidence.CheckFailed, Output: said}
	check.Tests = &api.Tests{Failed: n + 5, Failing: texts, FailingTotal: n + 5, Lost: texts, LostTotal: n}
	finding := api.Finding{
		Source: review.Evidence, Proof: &api.Proof{Files: paths, Detail: &said},
		ID: "F1", Severity: review.High, Status: review.Open, File: said, Line: 1, Title: said, Detail: said, Note: said,
		Response: &api.Response{Action: review.Dispute, Note: said},
	}
	file := patch.File{File: change.File{Path: change.Path(said), From: change.Path(said), Status: change.Renamed}}
	return Report{Patch: &patch.Patch{Files: slices.Repeat([]patch.File{file}, n)}, History: history.History{
		Job: api.Job{
			ID: "job", Lane: contract.Coding, Title: said, Detail: &said, Setup: &check,
			Proved: said, Assumptions: texts, TaskID: &said, MayChangeTests: contract.Patterns{contract.Pattern(said)},
			Question:  &api.Question{Text: said, Options: texts},
			Delivery:  &api.Delivery{Summary: said, ResidualRisks: texts, Deviations: texts},
			Review:    &api.Review{Summary: said, Reviewer: said},
			Checks:    slices.Repeat([]api.CheckResult{check}, n),
			Obstacles: slices.Repeat([]api.Obstacle{{Gate: "gate", Why: said}}, n),
			Waivers:   slices.Repeat([]api.Waiver{{Name: said, Reason: said}}, n),
			Warnings:  slices.Repeat([]api.Warning{{Code: "code", Message: said}}, n),
		},
		Request: said + "!", Acceptance: texts,
		Findings: slices.Repeat([]history.Finding{{Finding: finding}}, n),
		Secrets:  paths,
	}}
}

// outline parses Markdown as GitHub does. It returns the kinds of its elements,
// apart from paragraphs, text and code spans, and the text outside of code.
func outline(markdown string) (kinds []string, plain string) {
	source := []byte(markdown)
	root := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote)).Parser().Parse(mdtext.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		switch kind := n.Kind(); {
		case !entering, kind == ast.KindParagraph:
		case kind == ast.KindCodeSpan:
			plain += "\x00"
			return ast.WalkSkipChildren, nil
		case kind == ast.KindText:
			plain += string(n.(*ast.Text).Value(source))
		case kind == gfm.KindTableCell && n.ChildCount() == 0:
			kinds = append(kinds, "empty cell")
		default:
			kinds = append(kinds, kind.String())
		}
		return ast.WalkContinue, nil
	})
	return kinds, plain
}

func TestNoTextChangesTheMarkdownsStructure(t *testing.T) {
	expectOneStructure(t, func(said string) (string, error) { return Markdown(filled(said, 2)) })
}

// expectOneStructure checks that what is said has no effect on the Markdown that write makes of it.
func expectOneStructure(t *testing.T, write func(said string) (string, error)) {
	t.Helper()
	pieces := []string{
		" ", " ", "\n", "\n\n", "\r", "\t", "    ", "`", "``", "```", "~~~", "\\", "|", "#", "# ", "---", "===", "- ", "+ ", "1. ", "2) ", "> ",
		"*", "_", "!", "(", ")", "[ ] ", "[a](b)", "![a](b)", "[a]: b", "[^1]", "<b>", "<!--", "</details>", "&commat;", "$x$", ":tada:",
		"@team", "#12", "GH-12", "a/b#1", "deadbeef", "https://a.invalid", "www.a.invalid", "a@b.invalid", "word", "\x1b[31m", "\xff",
	}
	effect := regexp.MustCompile(`[@#&$<]|GH-|deadbeef|:tada:|www\.|://`)
	harmless, err := write("word")
	if err != nil {
		t.Fatal(err)
	}
	want, _ := outline(harmless)
	rapid.Check(t, func(t *rapid.T) {
		said := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "pieces"), "")
		markdown, err := write(said + rapid.SampledFrom([]string{"word", " word", "\nword"}).Draw(t, "end"))
		if err != nil {
			t.Fatal(err)
		}
		if got, plain := outline(markdown); !slices.Equal(got, want) || effect.MatchString(plain) {
			t.Fatalf("%q has an effect (%q):\n%s", said, effect.FindString(plain), markdown)
		}
	})
}

func TestProseStaysReadable(t *testing.T) {
	for said, want := range map[string]string{
		"It's done (mostly): see `a b`, then\nship.": "It's done (mostly): see `a b`, then ship.",
		"Fixes #12 for @ann":                         "Fixes `#12` for `@ann`",
		"1. Größe":                                   `1\. Größe`,
	} {
		if got := prose(said); got != want {
			t.Errorf("prose(%q) = %q, want %q", said, got, want)
		}
	}
}

func TestMarkdownFitsAPullRequest(t *testing.T) {
	markdown, err := Markdown(filled(strings.Repeat("|\n", 1000), 101))
	if err != nil || len(markdown) > MaxMarkdown {
		t.Fatalf("the report has %d bytes: %v", len(markdown), err)
	}
	for _, want := range []string{" more.\n", "### Warnings", "| Audit chain |"} {
		if !strings.Contains(markdown, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
}

func TestBothFormsGiveTestsAndProofs(t *testing.T) {
	r := filled("<i>", 1)
	markdown, errMarkdown := Markdown(r)
	page, errPage := r.HTML()
	if err := errors.Join(errMarkdown, errPage); err != nil || strings.Contains(page, "<i>") {
		t.Fatalf("%v:\n%s", err, page)
	}
	for text, wants := range map[string][]string{
		markdown: {
			"\nTests: `<i>`.\n", "failing tests in `<i>`.", "| failed (0 passed, 6 failed, 1 lost) |",
			"Failing in `<i>`:\n\n- `<i>`\n\n…and 5 more.\n\nLost in", "open, from Remit's evidence:**",
			"\nProof in `<i>`: **not run**; `<i>`\n",
		},
		page: {
			"Tests:</b> &lt;i&gt;", "failing tests in</h4>", "<p>0 passed, 6 failed, 1 lost</p>",
			"<li><code>&lt;i&gt;</code></li><li>and 5 more</li>", "from Remit’s evidence",
			"not run</span> <code>&lt;i&gt;</code>",
		},
	} {
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("%q is not in:\n%s", want, text)
			}
		}
	}
}
