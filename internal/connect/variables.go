package connect

import (
	"maps"
	"slices"
	"strings"

	"remit/internal/config"
	"remit/internal/environ"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/lists"
	"remit/internal/sandbox"
)

// Variables name the parts of the user's environment that a client must pass to the server. Each list is sorted.
type Variables struct {
	// Needed are those of the user's providers, of the repository's profile, and of the fleet.
	Needed []string
	// Toolchain are the settings of compilers and package managers that are now set, and that a job would get.
	Toolchain []string
}

var (
	variableName = lazy.Regexp(`^[A-Za-z_]\w*$`)
	// sessionVariable matches those that a client sets or passes by itself.
	sessionVariable = lazy.Regexp(`^(HOME|PATH|SHELL|USER|LOGNAME|TMPDIR|TERM|TZ|LANG|LANGUAGE|LC_\w+|NO_COLOR|CI)$`)
)

// FindVariables returns the variables for the repository at root. It skips settings that cannot be
// read, which remit doctor reports.
func FindVariables(m *host.Machine, root string) Variables {
	r, _ := m.Settings()
	policy, _ := config.LoadPolicy(root)
	profile, _ := r.User.Profile(policy.Profile, root)
	set := slices.Collect(maps.Keys(environ.Map(r.Environ)))

	builder, _ := r.Account.ChooseModel(job.Model(r.User.OpenCode.Model))
	needed := slices.Concat(r.Account.VariableNames(builder, job.Model(r.User.OpenCode.ReviewModel)), profile.Env)
	needed = append(needed, r.User.Fleet.APIKeyEnv)
	if strings.HasPrefix(r.User.Fleet.Bucket, "s3:") {
		needed = append(needed, lists.Filter(set, func(name string) bool { return strings.HasPrefix(name, "AWS_") })...)
	}
	return Variables{Needed: worthNaming(needed), Toolchain: worthNaming(lists.Filter(set, sandbox.Spec{}.Passes))}
}

func worthNaming(names []string) []string {
	names = lists.Filter(names, func(name string) bool {
		return variableName().MatchString(name) && !sessionVariable().MatchString(name)
	})
	slices.Sort(names)
	return slices.Compact(names)
}
