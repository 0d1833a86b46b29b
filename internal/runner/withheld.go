package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/git"
	"remit/internal/withheld"
)

// withheldFrom returns what the sandbox may have withheld from c, which has failed with
// the given output. The result is only advice, so errors are ignored.
func (s *stage) withheldFrom(ctx context.Context, c contract.Check, output string) evidence.Withheld {
	hides, err := s.box.Hides(s.spec)
	if err != nil || ctx.Err() != nil {
		return evidence.Withheld{}
	}
	failure := withheld.Failure{
		Command: c.Run, Dir: c.Dir, Output: output, Recipe: s.purpose == forRecipe,
		Spec: s.spec, Seen: s.box.WorkspacePath(s.spec), Confined: s.box.Level != contract.Unconfined, Hides: hides,
		Refused: s.private.takeRefused(),
	}
	if s.hasPrivateNetwork() {
		failure.Network = s.site.Policy.Network
	}
	grantor := withheld.Grantor{
		File: s.Dirs.Config, Profiles: s.User.Profiles, Repo: s.site.Repo, Profile: s.site.Policy.Profile,
	}
	if s.Origin != nil {
		grantor.File += " on the machine that ran it, whose worker must then be restarted"
		grantor.Profiles, grantor.Repo = s.Origin.Profiles, s.Origin.Repo
	} else {
		ignored, _ := git.User(s.site.Repo).ListIgnored(ctx)
		failure.LeftOut = slices.Concat(ignored, s.site.Base.Withheld)
	}
	lacks := withheld.Find(failure)
	lacks = append(lacks, s.checkoutNamed(c)...)
	own := grantor.Word(lacks)
	if own == (evidence.Withheld{}) {
		return own
	}
	// A suggested grant replaces the line in the profile, so it must also cover what earlier checks lacked.
	s.lacks = append(s.lacks, lacks...)
	w, clean := grantor.Word(s.lacks), Clean(s.redactor)
	w.What, w.Grant = clean(own.What), clean(w.Grant)
	return w
}

// checkoutNamed explains the failure of a command that names the user's checkout, where that is hidden.
func (s *stage) checkoutNamed(c contract.Check) []withheld.Lack {
	if s.box.Level == contract.Unconfined || s.inWorkspace(s.site.Repo) || !s.namesCheckout(c) {
		return nil
	}
	const note = "in the command, use a path that is relative to the repository's root"
	return []withheld.Lack{{What: "the files of your checkout", Note: note}}
}

// grantTogether replaces the grant of each result with the last grant, which covers all the earlier ones.
func grantTogether(results []evidence.CheckResult) {
	var last evidence.Withheld
	for i, r := range slices.Backward(results) {
		if r.Withheld.Grant != "" {
			last = cmp.Or(last, r.Withheld)
			results[i].Withheld.Grant, results[i].Withheld.EditsPolicy = last.Grant, last.EditsPolicy
		}
	}
}

// explainService adds what a service may have lacked to err, if err is a [ServiceError].
func (s *stage) explainService(ctx context.Context, declared contract.Service, err error) error {
	if down, ok := errors.AsType[*ServiceError](err); ok {
		both := contract.Check{Run: declared.Run + "\n" + declared.Ready}
		down.Result.Withheld = s.withheldFrom(ctx, both, down.Result.Output)
	}
	return err
}

// An Origin describes the repository of a job from another machine, whose [Site.Repo] is only a stand-in.
type Origin struct {
	// Repo is the repository's path on that machine. Profiles are the ones in this machine's user config.
	Repo     string
	Profiles map[string]config.Profile
}
