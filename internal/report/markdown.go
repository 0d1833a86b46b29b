package report

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"remit/internal/lazy"
	"remit/internal/window"
)

// MaxMarkdown is the most that GitHub takes as the body of a pull request.
const MaxMarkdown = 65_535

//go:embed report.md
var markdownText string

// A limit says how much a report shows of each text and of each list.
type limit struct{ bytes, items int }

// Markdown returns reports as GitHub's Markdown, in at most [MaxMarkdown] bytes.
// If they are too many to fit, each has one line.
func Markdown(reports ...Report) (string, error) {
	parts, err := shared(reports, "report", MaxMarkdown)
	if errors.Is(err, errTooLong) {
		parts, err = shared(reports, "brief", MaxMarkdown)
	}
	return strings.Join(parts, "\n"), err
}

// shared renders each report in the given form, within an equal share of size bytes. Each share includes a
// line end, which the caller adds.
func shared(reports []Report, form string, size int) (parts []string, err error) {
	parts = make([]string, len(reports))
	for i, r := range reports {
		if parts[i], err = r.markdown(form, size/len(reports)-len("\n")); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

var errTooLong = errors.New("write the report: it is too long for a pull request")

// markdown returns one of the template's forms in at most size bytes.
func (r Report) markdown(form string, size int) (string, error) {
	// Every text and list shrinks until the whole fits. To cut off the end
	// instead would lose the warnings and the provenance.
	for each := (limit{bytes: 8000, items: 100}); each.items > 0; each = (limit{each.bytes / 3, each.items * 3 / 5}) {
		if text, err := fill(markdownText, form, markdownFuncs(r.Public, each), r, size); !errors.Is(err, errTooLong) {
			return text, err
		}
	}
	return "", errTooLong
}

// fill executes one form of a template, and gives up at size bytes.
func fill(source, form string, funcs template.FuncMap, data any, size int) (string, error) {
	t := template.Must(template.New("report").Funcs(wording).Funcs(funcs).Parse(source))
	out := window.Writer{Size: max(0, size)}
	err := t.ExecuteTemplate(&out, form, data)
	switch {
	case err == nil:
		return string(out.Kept), nil
	case out.Cut:
		return "", errTooLong
	}
	return "", fmt.Errorf("write the report: %w", err)
}

func markdownFuncs(public func(string) string, each limit) template.FuncMap {
	const leastBytes = 100 // A hash is never cut.
	most := max(each.bytes, leastBytes)
	fit := func(text string) string { return head(public(text), most) }
	// moreOf counts what is not shown of a list that holds n of total.
	moreOf := func(n, total int) string {
		if hidden := total - min(n, each.items); hidden > 0 {
			return fmt.Sprintf("\n\n%sand %d more.", cutMark, hidden)
		}
		return ""
	}
	return template.FuncMap{
		"prose":  func(text string) string { return prose(fit(text)) },
		"quote":  func(text string) string { return quote(fit(text)) },
		"code":   func(text string) string { return code(fit(text)) },
		"fence":  func(text string) string { return fence(tail(public(text), min(most, 2000))) },
		"cell":   func(markdown string) string { return strings.ReplaceAll(markdown, "|", `\|`) },
		"upto":   func(n int) int { return min(n, each.items) },
		"more":   func(n int) string { return moreOf(n, n) },
		"moreOf": moreOf,

		"message": func(text string) string { return fence(fit(text)) },
		"ordinal": func(index int) int { return index + 1 },
	}
}

// With these, [prose] splits and classifies words.
var (
	wordOrSpan = lazy.Regexp("(?:`[^`]+`|\\S)+")
	codeSpan   = lazy.Regexp("^(\\(?)`( *[^` ][^`]*)`([.,;:!?)]*)$")
	plainWord  = lazy.Regexp(`^[\pL\pN\pM.,;!?'"()/%‘’“”„–—…→。、，-]*:?$`)
	// Host names, tickets such as GH-1, and commits become links by themselves.
	autolink   = lazy.Regexp(`(?i)www\.|[a-z]-\d|[0-9a-f]{7}`)
	listMarker = lazy.Regexp(`^(\d*)([-.)])`)
)

// prose returns text as one line of Markdown without formatting, links or mentions. Any word that could cause
// one becomes a code span. Backslashes would not do, because GitHub removes them before it looks for mentions
// and references.
func prose(text string) string {
	line := wordOrSpan().ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(word string) string {
		if parts := codeSpan().FindStringSubmatch(word); parts != nil {
			return parts[1] + code(parts[2]) + parts[3]
		}
		if plainWord().MatchString(word) && !autolink().MatchString(word) {
			return word
		}
		return code(word)
	})
	return listMarker().ReplaceAllString(line, `$1\$2`)
}

// quote returns text as a block quote of [prose], with its line breaks.
func quote(text string) string {
	var out strings.Builder
	separator := "> "
	for line := range strings.Lines(strings.TrimSpace(text)) {
		line = prose(line)
		if line == "" {
			separator = "\n>\n> "
			continue
		}
		out.WriteString(separator + line)
		separator = "\\\n> "
	}
	return out.String()
}

// code returns text as a code span on one line.
func code(text string) string {
	text = shortenTicks(strings.ReplaceAll(text, "\n", " "))
	if strings.TrimSpace(text) == "" {
		return ""
	}
	ticks := strings.Repeat("`", longestTicks(text)+1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// fence returns text as a block of code.
func fence(text string) string {
	text = shortenTicks(text)
	ticks := strings.Repeat("`", max(3, longestTicks(text)+1))
	return ticks + "text\n" + strings.TrimRight(text, "\n") + "\n" + ticks
}

// shortenTicks cuts long runs of backticks, since GitHub takes no delimiter
// that is long enough to enclose any run.
func shortenTicks(text string) string {
	const run = "````````````````"
	return strings.ReplaceAll(text, run, run[1:]+cutMark)
}

func longestTicks(text string) (longest int) {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return longest
}
