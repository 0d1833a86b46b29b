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
)

var (
	//go:embed report.html
	htmlText string
	//go:embed report.css
	styleText string
)

// The most that the page shows of a line of code, of one text, and of a list of files or findings.
const (
	maxLineBytes = 1000
	maxTextBytes = 32 << 10
	maxItems     = 500
)

// HTML returns r as a page that stands alone. Its content security policy
// allows its own style sheet and nothing else: no script and no request.
func (r Report) HTML() (string, error) {
	styleHash := sha256.Sum256([]byte(styleText))
	t := template.Must(template.New("report").Funcs(wording).Funcs(template.FuncMap{
		"style":     func() template.CSS { return template.CSS(styleText) },
		"styleHash": func() string { return base64.StdEncoding.EncodeToString(styleHash[:]) },
		"text":      func(text string) string { return head(strings.TrimSpace(r.Public(text)), maxTextBytes) },
		"source":    source,
		"tone":      tone,
		"bars":      r.bars,
		"phase":     r.phase,
		"upto":      func(n int) int { return min(n, maxItems) },
		"more":      func(n int) int { return max(0, n-maxItems) },
	}).Parse(htmlText))
	var out strings.Builder
	if err := t.Execute(&out, r); err != nil {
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
	percent := func(d time.Duration) string { return fmt.Sprintf("%.2f%%", 100*float64(d)/float64(longest)) }
	var bars []bar
	var at time.Duration
	for _, s := range round.Stretches {
		bars, at = append(bars, bar{s, percent(at), percent(s.Time)}), at+s.Time
	}
	return bars
}

// phase names p as suits the job's lane.
func (r Report) phase(p job.Phase) string {
	if p == job.Building && !r.Coding() {
		return "researching"
	}
	return string(p)
}
