package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"
	"time"

	"remit/internal/history"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/review"
)

var (
	//go:embed report.html
	htmlText string
	//go:embed batch.html
	batchHTMLText string
	//go:embed report.css
	styleText string
)

// The most that the page shows of a line of code, of one text, and of a list of files or findings.
const (
	maxLineBytes = 1000
	maxTextBytes = 32 << 10
	maxItems     = 500
	// maxBriefBytes is for a text at the top of a batch's page, which the evidence has in full.
	maxBriefBytes = 600
)

// HTML returns r as a page that stands alone.
func (r Report) HTML() (string, error) { return newPage(r).render("job", r) }

// A page renders the HTML templates. Its content security policy allows its
// own style sheet and nothing else: no script and no request.
type page struct {
	templates *template.Template
	// job is the one that is being rendered, and public makes its texts fit to leave the machine.
	job    Report
	public func(string) string
	// prefix keeps apart the anchors of jobs that share the page.
	prefix string
}

func newPage(r Report) *page {
	p := &page{job: r, public: r.Public}
	styleHash := sha256.Sum256([]byte(styleText))
	p.templates = template.Must(template.New("job").Funcs(wording).Funcs(template.FuncMap{
		"style":     func() template.CSS { return template.CSS(styleText) },
		"styleHash": func() string { return base64.StdEncoding.EncodeToString(styleHash[:]) },
		"text":      func(text string) string { return head(strings.TrimSpace(p.public(text)), maxTextBytes) },
		"brief":     func(text string) string { return head(strings.TrimSpace(p.public(text)), maxBriefBytes) },
		"anchor":    func(id review.FindingID) string { return p.prefix + string(id) },
		"source":    source,
		"tone":      tone,
		"bars":      func(round history.Round) []bar { return p.job.bars(round) },
		"phase":     func(phase job.Phase) string { return p.job.phase(phase) },
		"upto":      func(n int) int { return min(n, maxItems) },
		"more":      func(n int) int { return max(0, n-maxItems) },
	}).Parse(htmlText))
	template.Must(p.templates.New("batch").Parse(batchHTMLText))
	return p
}

func (p *page) render(name string, data any) (string, error) {
	var out strings.Builder
	if err := p.templates.ExecuteTemplate(&out, name, data); err != nil {
		return "", fmt.Errorf("write the report: %w", err)
	}
	return out.String(), nil
}

// source makes a line of code fit to show, with nothing in it hidden.
func source(line string) string { return redact.Visible(head(line, maxLineBytes)) }

// tone returns the class that colours a state, a result or a severity.
func tone(word string) string {
	switch word {
	case "ready", "accepted", "done", "passed", "approved", "resolved", "passes now":
		return "good"
	case "failed", "lost", "timed_out", "mixed", "critical", "high", "reproduced":
		return "bad"
	case "needs_input", "needs_review", "blocked", "stopped", "environment_blocked", "changes requested", "stale", "medium", "open":
		return "caution"
	case "queued", "running":
		return "busy"
	}
	return "quiet"
}

// A bar is a stretch of a round, placed in percent of the longest round.
type bar struct {
	history.Stretch
	X, Width string
}

func (r Report) bars(round history.Round) []bar {
	longest := time.Nanosecond
	for _, other := range r.Rounds {
		longest = max(longest, other.Time())
	}
	var bars []bar
	var at time.Duration
	for _, s := range round.Stretches {
		bars = append(bars, bar{s, percent(at, longest), percent(s.Time, longest)})
		at += s.Time
	}
	return bars
}

func percent(part, whole time.Duration) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(whole, 1)))
}

// phase names p as suits the job's lane.
func (r Report) phase(p job.Phase) string {
	if p == job.Building && !r.Coding() {
		return "researching"
	}
	return string(p)
}
