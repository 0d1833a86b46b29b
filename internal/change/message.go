package change

import (
	"strings"

	"remit/internal/lazy"
)

// A Message is a commit message. Subject is one line.
type Message struct{ Subject, Body string }

const jobTrailer = "Remit-Job"

// Trailer returns the line that names a commit's job.
func Trailer(job string) string { return jobTrailer + ": " + job }

var (
	// Git would take these lines for a header, the patch, the next mail or Remit's
	// own trailer, unless a space comes first.
	structural = lazy.Regexp(`(?mi)^(---|diff -|index: |>?from[ :]|subject:|date:|\[patch\]|` + jobTrailer + `)`)
	lineEnds   = lazy.Regexp(`(?m)[ \t\r]+$`)
	gaps       = lazy.Regexp(`\n{3,}`)
)

// NewMessage returns the message for a job's commit, which ends with a trailer that names the job.
// Nothing in body can be mistaken for a header or a patch, and git am leaves the result as it is.
func NewMessage(subject, body, job string) Message {
	body = gaps().ReplaceAllString(lineEnds().ReplaceAllString(strings.TrimSpace(body), ""), "\n\n")
	if body != "" {
		body = structural().ReplaceAllString(body, " $1") + "\n\n"
	}
	return Message{strings.Join(strings.Fields(subject), " "), body + Trailer(job)}
}

func (m Message) String() string { return m.Subject + "\n\n" + m.Body + "\n" }
