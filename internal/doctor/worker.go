package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"remit/internal/job"
	"remit/internal/opencode"
)

func (e *exam) tools(ctx context.Context) {
	tools, err := e.findTools(ctx)
	switch {
	case err == nil:
		e.openCode(tools)
		e.ok("ponytail", "%s, with the pinned hash, in %s", opencode.PonytailVersion, tools.PonytailDir())
	case errors.Is(err, opencode.ErrNotInstalled):
		e.problem("opencode", Warn, err)
		e.problem("ponytail", Warn, err)
	case strings.Contains(err.Error(), "Ponytail"):
		e.skip("opencode", "ponytail")
		e.problem("ponytail", Fail, err)
	default:
		e.problem("opencode", Fail, err)
		e.skip("ponytail", "opencode")
	}
}

func (e *exam) findTools(ctx context.Context) (opencode.Tools, error) {
	locator := e.machine.Locator(e.user)
	// Find notes the version in the cache, which is no reason to create one.
	if !exists(locator.Cache) {
		dir, err := os.MkdirTemp("", "remit-probe-")
		if err != nil {
			return opencode.Tools{}, err
		}
		defer os.RemoveAll(dir)
		locator.Cache = dir
	}
	return locator.Find(ctx)
}

func (e *exam) openCode(tools opencode.Tools) {
	found := fmt.Sprintf("%s at %s", tools.Version, tools.Executable)
	if tools.Version != opencode.Version {
		e.advise("opencode", Warn, found+"; Remit is tested with "+opencode.Version, "leave opencode.path unset, and Remit installs that version with npm")
		return
	}
	e.ok("opencode", "%s", found)
}

// models checks the builder's model and the reviewer's, and their logins.
func (e *exam) models() {
	models, account, err := e.chooseModels()
	if err != nil {
		e.problem("model", Fail, err)
		e.skip("login", "model")
		return
	}
	cache, chosen := e.machine.Dirs().Cache, string(models[0])
	if models[1] != models[0] {
		chosen += ", reviewed by " + string(models[1])
	}
	if i := slices.IndexFunc(models, func(m job.Model) bool { return !account.Priced(m, cache) }); i >= 0 {
		e.advise("model", Warn, fmt.Sprintf("%s; no price is known for %s, so the cost cap may not hold", chosen, models[i]),
			"give the model a cost in your OpenCode settings, or rely on the limits on time, turns and steps")
	} else {
		e.ok("model", "%s", chosen)
	}
	if i := slices.IndexFunc(models, func(m job.Model) bool { return !account.HasLogin(m, cache) }); i >= 0 {
		e.advise("login", Fail, "no login or key was found for "+opencode.ProviderOf(models[i]), "run opencode auth login, or set the provider's API key variable")
	} else {
		e.ok("login", "found for %s, and not tried", strings.Join(slices.Compact([]string{opencode.ProviderOf(models[0]), opencode.ProviderOf(models[1])}), " and "))
	}
}

// chooseModels returns the builder's model, then the reviewer's.
func (e *exam) chooseModels() ([]job.Model, opencode.Account, error) {
	account, err := opencode.LoadAccount(e.machine.Environ())
	if err != nil {
		return nil, account, err
	}
	builder, err := account.ChooseModel(job.Model(e.user.OpenCode.Model))
	if err != nil {
		return nil, account, err
	}
	reviewer, err := account.ChooseModel(job.Model(e.user.OpenCode.ReviewModel), builder)
	return []job.Model{builder, reviewer}, account, err
}

func (e *exam) ripgrep(ctx context.Context) {
	if e.trial.Sandbox == "" {
		e.skip("rg", "sandbox")
		return
	}
	switch missing, err := e.trial.unreachable(ctx, e.machine, "rg"); {
	case err != nil:
		e.problem("rg", Fail, err)
	case len(missing) > 0:
		e.advise("rg", Warn, "not on the sandbox's PATH, so OpenCode will download it for its first search", "install ripgrep")
	default:
		e.ok("rg", "on the sandbox's PATH")
	}
}
