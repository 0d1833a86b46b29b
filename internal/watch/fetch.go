package watch

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/service"
	"remit/internal/window"
)

const (
	// refresh is the pause between two listings, unless they are slow.
	refresh = 250 * time.Millisecond
	// maxLog is how much of the end of a log is shown,
	// and maxDiff how much of the start of a diff.
	maxLog  = 64 << 10
	maxDiff = 256 << 10
)

// listed is the outcome of a listing.
type listed struct {
	api.JobList
	err  error
	took time.Duration
}

func (m *model) list() tea.Msg {
	began := time.Now()
	list, err := m.service.List(m.ctx, service.ListRequest{AllRepos: true})
	list.Jobs = display.GroupByBatch(list.Jobs)
	return listed{list, err, time.Since(began)}
}

func (m *model) takeList(msg listed) tea.Cmd {
	m.listErr = msg.err
	if msg.err == nil {
		// The listing may have begun before an action ended.
		known, _ := m.job()
		m.jobs, m.usage = msg.Jobs, msg.Usage
		m.takeJob(known)
	}
	if m.index(m.selected) < 0 && len(m.jobs) > 0 {
		m.selected = m.jobs[0].ID
	}
	m.log.stale = true
	m.diff.stale = m.diff.err != nil
	// However many jobs there are, listing them takes a tenth of a core at most.
	return tea.Tick(max(refresh, 9*msg.took), func(time.Time) tea.Msg { return m.list() })
}

// takeJob replaces j's entry in the list, if j is newer.
func (m *model) takeJob(j api.Job) {
	if i := m.index(j.ID); i >= 0 && j.UpdatedAt.After(m.jobs[i].UpdatedAt) {
		m.jobs[i] = j
	}
	m.layOutJobs()
}

// A version names what a text is about: a job, and for a diff its trees.
type version struct {
	job   job.ID
	trees string
}

func diffVersion(j api.Job) version {
	if j.State == job.Discarded {
		return version{job: j.ID}
	}
	return version{j.ID, j.Trees()}
}

// A text is a bounded part of a log or a diff, as it was read.
type text struct {
	of   version
	body string
	// cut is true if there is more.
	cut bool
	err error
}

// A feed keeps a text up to date. At most one read is in flight.
type feed struct {
	text
	stale, fetching bool
}

// fetched is a new text for a feed.
type fetched struct {
	feed *feed
	text text
}

// want returns the command that brings f to version v, if one is due.
func (f *feed) want(v version, read func(id string) text) tea.Cmd {
	if f.fetching || f.of == v && !f.stale {
		return nil
	}
	f.stale, f.fetching = false, true
	return func() tea.Msg {
		t := read(string(v.job))
		t.of = v
		return fetched{f, t}
	}
}

// fetch returns the command that reads what the current tab lacks, if anything.
func (m *model) fetch() tea.Cmd {
	switch j, ok := m.job(); {
	case !ok, m.tab == summaryTab && !j.State.Active():
		return nil
	case m.tab == diffTab:
		return m.diff.want(diffVersion(j), m.readDiff)
	default:
		return m.log.want(version{job: j.ID}, m.readLog)
	}
}

func (m *model) readLog(id string) text {
	log, _, err := m.service.OpenLog(m.ctx, id)
	if err != nil {
		return text{err: err}
	}
	cut := log.SkipAllBut(maxLog)
	var tail strings.Builder
	_, err = log.WriteTo(&tail)
	body := tail.String()
	if cut {
		_, body, _ = strings.Cut(body, "\n") // The rest of a line could pass for a step.
	}
	return text{body: body, cut: cut, err: err}
}

func (m *model) readDiff(id string) text {
	head := window.Writer{Size: maxDiff}
	if _, err := m.service.Diff(m.ctx, &head, id, service.DiffRequest{}); err != nil && !head.Cut {
		return text{err: err}
	}
	return text{body: string(head.Kept), cut: head.Cut}
}
