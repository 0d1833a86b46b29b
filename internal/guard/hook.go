package guard

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/config"
)

// An Answer is what the hook says to one event.
type Answer struct {
	// Denial is nil if the call may run.
	Denial *Denial
	// Cursor says that the event had the shape of Cursor's.
	Cursor bool
}

// Judge reads a client's pre-tool event and decides on it. Whatever it cannot
// read, it denies. Dir is the absolute path of the hook's own directory.
//
// It guards the repositories that the client names as its project, or else
// those around dir and the event's directory. It starts no process.
func Judge(input io.Reader, dir string, environ []string) Answer {
	e, err := readEvent(input)
	answer := Answer{Cursor: e.fromCursor()}
	projects := slices.DeleteFunc(
		append([]string{getenv(environ, "CLAUDE_PROJECT_DIR"), getenv(environ, "CURSOR_PROJECT_DIR")}, e.Roots...),
		func(project string) bool { return !filepath.IsAbs(project) })
	var call *Call
	if err == nil {
		call, err = e.call(join(dir, cmp.Or(e.Dir, cmp.Or(projects...), dir)))
	}
	if err != nil {
		answer.Denial = deny("Ask the owner to check the hook; Remit's job_start still works.",
			"it cannot read the hook's input (%v)", err)
	}
	if call == nil {
		return answer
	}
	rules, err := load(roots(projects, dir, join(dir, e.Dir)), environ)
	if err != nil {
		answer.Denial = deny("Ask the owner to repair it.", "it cannot read its configuration (%v)", err)
		return answer
	}
	answer.Denial = rules.Decide(*call)
	return answer
}

// roots returns the work tree around each project, or the project itself if it
// is in none. Without projects it returns the work trees around the fallbacks.
func roots(projects []string, fallbacks ...string) (found []string) {
	for _, project := range projects {
		found = append(found, cmp.Or(workTree(project), project))
	}
	for _, dir := range fallbacks {
		if root := workTree(dir); root != "" && len(projects) == 0 {
			found = append(found, root)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// workTree returns the nearest directory from dir upwards that has a .git, or "".
func workTree(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func load(roots, environ []string) (Rules, error) {
	dirs, err := config.Locate(environ)
	if err != nil {
		return Rules{}, err
	}
	rules := Rules{
		Own:  []string{dirs.Data, dirs.Cache, dirs.Config},
		Home: getenv(environ, "HOME"), Temp: getenv(environ, "TMPDIR"),
		Disk: os.DirFS("/"),
	}
	for _, root := range roots {
		policy, err := config.LoadPolicy(root)
		if err != nil {
			return Rules{}, err
		}
		rules.Repos = append(rules.Repos, Repo{Root: root, GuardPolicy: policy.Guard})
	}
	return rules, nil
}

func getenv(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
