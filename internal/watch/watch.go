// Package watch is the live view of all jobs: a list, the selected job's
// summary, steps or diff, and keys that act on it.
//
// The service is only ever called from commands, which run beside the loop
// that takes keys and draws, so a slow call never holds up the screen.
package watch

import (
	"context"
	"fmt"
	"os"
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/service"
)

// Run shows the view on a terminal until the user leaves or ctx ends. The job first is selected at the start,
// or the top job if first is empty. Jobs keep running afterwards.
func Run(ctx context.Context, s *service.Service, in, out *os.File, colours colorprofile.Profile, first job.ID) error {
	calls, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{ctx: calls, service: s, selected: first}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(),
		tea.WithInput(in), tea.WithOutput(out), tea.WithColorProfile(colours)).Run()
	if err != nil {
		return fmt.Errorf("show the live view: %w", err)
	}
	return nil
}

// A model is the state of the view.
type model struct {
	ctx     context.Context
	service *service.Service

	width, height int

	// jobs is nil until they have been listed. listErr is why the latest
	// listing failed, if it did.
	jobs     []api.Job
	listErr  error
	selected job.ID
	// usage is the total of jobs.
	usage api.Usage
	// header and rows are the table of jobs, laid out.
	header string
	rows   []display.GroupedRow

	tab       tab
	pane      pane
	log, diff feed

	// At most one of dialog and acting is set, so that the outcome of an
	// action never takes keys that were meant for another question.
	dialog *dialog
	acting bool
	// leaving is set if the view is to close once its action is done.
	leaving bool
	// notice stays until the next key.
	notice string
}

func (m *model) Init() tea.Cmd { return m.list }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.layOutJobs()
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.dialog != nil && m.dialog.input != nil {
			m.dialog.input.insert(msg.Content)
		}
	case listed:
		cmd = m.takeList(msg)
	case fetched:
		msg.feed.text, msg.feed.fetching = msg.text, false
	case acted:
		cmd = m.takeOutcome(msg)
	}
	m.fillPane()
	return m, tea.Batch(cmd, m.fetch())
}

// index returns the place of a job in the list, or -1.
func (m *model) index(id job.ID) int {
	return slices.IndexFunc(m.jobs, func(j api.Job) bool { return j.ID == id })
}

// job returns the selected job as it is on the screen.
func (m *model) job() (api.Job, bool) {
	if i := m.index(m.selected); i >= 0 {
		return m.jobs[i], true
	}
	return api.Job{}, false
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case name == "pgup", name == "pgdown":
		// What a dialog asks about can be read while it is open.
	case m.dialog != nil:
		return m.pressInDialog(key)
	}
	if !m.acting {
		m.notice = ""
	}
	if name == "q" {
		m.leaving = true
		if !m.acting {
			return tea.Quit
		}
	}
	m.navigate(name)
	m.offer(name)
	return nil
}

func (m *model) navigate(key string) {
	height := m.paneHeight()
	switch key {
	case "up":
		m.move(-1)
	case "down":
		m.move(1)
	case "right", "tab":
		m.tab = (m.tab + 1) % tabs
	case "left", "shift+tab":
		m.tab = (m.tab + tabs - 1) % tabs
	case "k":
		m.pane.scroll(-1, height)
	case "j":
		m.pane.scroll(1, height)
	case "pgup", "b":
		m.pane.scroll(-max(1, height-1), height)
	case "pgdown", "space":
		m.pane.scroll(max(1, height-1), height)
	case "home", "g":
		m.pane.scroll(-len(m.pane.lines), height)
	case "end", "G":
		m.pane.scroll(len(m.pane.lines), height)
	case "?":
		m.notice = help
	}
}

const help = `↑ ↓ select a job. ← → or Tab change the view.
j k scroll by a line, Space b or PgDn PgUp by a page, g G to either end.
Where the job takes it, Enter answers, e revises, v reviews again and s stops;
r rebases, a accepts, p applies, l lands and d discards.
q leaves, and the jobs go on.`

func (m *model) move(by int) {
	if i := m.index(m.selected) + by; i >= 0 && i < len(m.jobs) {
		m.selected = m.jobs[i].ID
	}
}
