package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/opencode"
	"remit/internal/runner"
)

func (e *exam) tools(ctx context.Context) {
	tools, err := e.findTools(ctx)
	e.worker.Tools = tools
	switch {
	case err == nil, errors.Is(err, opencode.ErrNotInstalled):
		switch found := tools.Version + " at " + tools.Executable; tools.Version {
		case "":
			e.problem("opencode", Warn, err)
		case opencode.Version, opencode.Version2:
			e.ok("opencode", "%s", found)
		default:
			e.advise("opencode", Warn, found+"; Remit is tested with "+opencode.Version+" and "+opencode.Version2,
				"leave opencode.path unset, and Remit installs the first with npm")
		}
		if tools.Ponytail == "" {
			e.problem("ponytail", Warn, err)
		} else {
			e.ok("ponytail", "%s, with the pinned hash, in %s", opencode.PonytailVersion, tools.PonytailDir())
		}
	case errors.As(err, new(opencode.PonytailError)):
		e.skip("opencode", "ponytail")
		e.problem("ponytail", Fail, err)
	default:
		e.problem("opencode", Fail, err)
		e.skip("ponytail", "opencode")
	}
}

func (e *exam) findTools(ctx context.Context) (opencode.Tools, error) {
	locator := e.machine.Locator(e.user)
	// Find records the version in the cache. Use a temporary one, so that doctor does not create the real
	// cache.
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

// models checks the builder's model and the reviewer's, and their logins.
func (e *exam) models(ctx context.Context) {
	chosen, err := e.chooseModels(ctx)
	if err != nil {
		e.problem("model", Fail, err)
		e.skip("login", "model")
		return
	}
	e.usedModels = slices.Compact([]job.Model{chosen.Model, chosen.ReviewModel})
	found := string(chosen.Model)
	if variant := cmp.Or(chosen.Variant, e.worker.Account.VariantOf(chosen.Model)); variant != "" {
		found += " (" + string(variant) + ")"
	}
	if chosen.ReviewModel != chosen.Model {
		found += ", reviewed by " + string(chosen.ReviewModel)
	}
	unpriced := lists.Filter(e.usedModels, func(m job.Model) bool { return !e.worker.Priced(m) })
	lacking := cmp.Or(e.worker.CheckVariant(chosen.Model, chosen.Variant), e.worker.CheckVariant(chosen.ReviewModel, chosen.ReviewVariant))
	switch err := cmp.Or(lists.Map(e.usedModels, e.worker.CheckModel)...); {
	case err != nil:
		e.problem("model", Fail, err)
	case lacking != nil:
		e.advise("model", Warn, "jobs do without "+lacking.Error(), fault.From(lacking).Hint)
	case len(unpriced) > 0:
		e.advise("model", Warn, fmt.Sprintf("%s; no price is known for %s, so the cost cap may not hold", found, unpriced[0]),
			"give the model a cost in your OpenCode settings, or rely on the limits on time, turns and steps")
	default:
		e.ok("model", "%s", found)
	}
	e.logins(ctx)
}

func (e *exam) chooseModels(ctx context.Context) (job.Worker, error) {
	account, err := opencode.LoadAccount(e.machine.Environ())
	if err != nil {
		return job.Worker{}, err
	}
	r := &runner.Runner{User: e.user, Account: account}
	chosen, err := host.ChooseWorker(ctx, r, contract.Local, "", "")
	e.worker.Account = r.Account
	if exists(e.machine.Dirs.Cache) {
		e.worker.Cache = e.machine.Dirs.Cache
	}
	return chosen, err
}

func (e *exam) logins(ctx context.Context) {
	// A route may ask its provider about the model. A cancelled context keeps this check offline.
	offline, cancel := context.WithCancel(ctx)
	cancel()
	var providers, handedOver []string
	for _, m := range e.usedModels {
		var route *opencode.Route
		var err error
		if e.user.Gateway {
			route, err = e.worker.Route(offline, m)
		}
		if err == nil {
			err = e.worker.CheckLogin(m, route)
		}
		if err != nil {
			e.problem("login", Fail, err)
			return
		}
		providers = slices.Compact(append(providers, opencode.ProviderOf(m)))
		if route == nil {
			handedOver = slices.Compact(append(handedOver, opencode.ProviderOf(m)))
		}
	}
	custody := "the gateway keeps it out of the sandbox"
	if len(handedOver) > 0 {
		custody = "the worker is given the login to " + strings.Join(handedOver, " and ") + ", and its file tools can reach that"
	}
	e.ok("login", "found for %s, and not tried; %s", strings.Join(providers, " and "), custody)
}

// settings checks the repository's OpenCode settings, and names the settings that jobs ignore.
func (e *exam) settings() {
	project, err := opencode.ReadProjectIn(e.source.Root)
	for _, m := range e.usedModels {
		err = cmp.Or(err, e.worker.CheckProject(project, m))
	}
	leftOut := e.worker.Account.LeftOut(project)
	if len(e.usedModels) > 0 {
		leftOut = append(leftOut, project.LeftOut(e.usedModels[0])...)
	}
	switch {
	case err != nil:
		e.problem("settings", Fail, err)
	case len(leftOut) > 0:
		e.ok("settings", "on purpose, jobs do without these of OpenCode's: %s", strings.Join(leftOut, "; "))
	}
}
