package guard

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/config"
	"remit/internal/environ"
)

// A Verdict is the hook's answer to one event.
type Verdict struct {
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
func Judge(input io.Reader, dir string, env []string) Verdict {
	e, err := readEvent(input)
	v := Verdict{Cursor: e.fromCursor()}
	projects := slices.DeleteFunc(
		append([]string{environ.Get(env, "CLAUDE_PROJECT_DIR"), environ.Get(env, "CURSOR_PROJECT_DIR")}, e.Roots...),
		func(project string) bool { return !filepath.IsAbs(project) })
	var call *Call
	if err == nil {
		call, err = e.call(join(dir, cmp.Or(e.Dir, cmp.Or(projects...), dir)))
	}
	if err != nil {
		v.Denial = deny("Ask the owner to check the hook; Remit's job_start still works.", "it cannot read the hook's input (%v)", err)
	}
	if call == nil {
		return v
	}
	rules, err := load(roots(projects, dir, join(dir, e.Dir)), env)
	if err != nil {
		v.Denial = deny("Ask the owner to repair it.", "it cannot read its configuration (%v)", err)
		return v
	}
	v.Denial = rules.Decide(*call)
	return v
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

func load(roots, env []string) (Rules, error) {
	dirs, err := config.Locate(env)
	if err != nil {
		return Rules{}, err
	}
	rules := Rules{
		Own:  []string{dirs.Data, dirs.Cache, dirs.Config},
		Home: environ.Get(env, "HOME"), Temp: environ.Get(env, "TMPDIR"),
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
