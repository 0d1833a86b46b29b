package guard

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/environ"
	"remit/internal/git"
	"remit/internal/lists"
	"remit/internal/realpath"
	"remit/internal/workspace"
)

// roots returns the root of the work tree that holds each project, or the project itself if none does.
// Without projects, it returns the roots of the work trees that hold the fallbacks.
func roots(projects []string, fallbacks ...string) []string {
	found := lists.Map(projects, func(project string) string { return cmp.Or(workTree(project), project) })
	if len(found) == 0 {
		found = without("", lists.Map(fallbacks, workTree))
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

// load returns the rules for the work trees at roots, and for all others of their repositories.
func load(ctx context.Context, roots []string, dirs config.Dirs, env []string) (Rules, error) {
	home := environ.Get(env, "HOME")
	user, userErr := config.LoadUser(dirs.Config, home)
	rules := Rules{
		Own:  []string{dirs.Data, dirs.Cache, dirs.Config},
		Home: home, Temp: environ.Get(env, "TMPDIR"),
		Disk: os.DirFS("/"),
		Ignored: func(root string, paths []change.Path) ([]change.Path, error) {
			if userErr != nil {
				return nil, userErr // Without the config, any of the paths might be one that jobs are given.
			}
			return git.Nested(root).WhollyIgnored(ctx, paths)
		},
	}
	repos := map[string]Repo{}
	for _, root := range roots {
		trees := workspace.WorkTrees(root)
		for _, tree := range trees {
			// Another branch's broken policy exempts nothing, and need not stop the work here.
			policy, err := config.LoadPolicy(tree)
			if err != nil && tree == root {
				return Rules{}, err
			}
			repos[tree] = Repo{Root: tree, GuardPolicy: policy.Guard, Passed: passedIntoJobs(user, tree, trees)}
		}
	}
	rules.Repos = slices.Collect(maps.Values(repos))
	slices.SortFunc(rules.Repos, func(a, b Repo) int { return cmp.Compare(a.Root, b.Root) })
	return rules, nil
}

// passedIntoJobs returns the paths in the work tree at root that profiles give to jobs. trees lists
// all work trees of the repository. Every profile for the repository counts, not only the one that the
// policy names now: a mission may have frozen a policy that names another.
func passedIntoJobs(user config.User, root string, trees []string) (passed []string) {
	for _, profile := range user.Profiles {
		if !slices.ContainsFunc(trees, profile.Repos.Covers) {
			continue
		}
		for _, file := range profile.Copy {
			passed = append(passed, join(root, string(file)))
		}
		for _, name := range slices.Concat(profile.Read, profile.SetupRead) {
			if _, inside := relative(root, realpath.Resolve(name)); inside {
				passed = append(passed, name)
			}
		}
	}
	return passed
}
