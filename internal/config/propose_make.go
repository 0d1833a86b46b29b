package config

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
)

var makefiles = []string{"GNUmakefile", "makefile", "Makefile"}

// makeRule matches a rule, but not an assignment. It captures the targets, and the first word of the recipe.
var makeRule = lazy.Regexp(`(?m)^([^\s#:=][^#:=\n]*)::?(?:[^:=\n][^=\n]*)?(?:[#;].*)?$(?:\n\t@?(\w[\w.-]*) )?`)

// detectMake must run after the other detectors, since a makefile often only repeats their checks. earlier holds the
// checks of the projects that were surveyed before p.
func (p *project) detectMake(ctx context.Context, earlier []draftCheck) {
	found := p.present(makefiles...)
	if len(found) == 0 {
		return
	}
	p.detected = append(p.detected, "make")
	programs := map[string]string{}
	for _, rule := range makeRule().FindAllStringSubmatch(p.text(found[0]), -1) {
		for target := range strings.FieldsSeq(rule[1]) {
			programs[target] = rule[2]
		}
	}
	tested := slices.ContainsFunc(slices.Concat(earlier, p.Checks), func(c draftCheck) bool {
		return strings.HasSuffix(c.Name, "test") && (c.Dir == "." || change.Path(p.dir).Within(change.Path(c.Dir)))
	})
	for _, target := range []string{"lint", "test", "check"} {
		program, ok := programs[target]
		if !ok {
			continue
		}
		check := p.newCheck("make", target, "make "+target)
		check.CommentedOut = tested
		if target == "lint" && !tested && program != "" && !installed(ctx, program) {
			check.CommentedOut = true
			p.note("The check %s is left out: it calls %q, which is not on your PATH.", check.Name, program)
		}
		p.Checks = append(p.Checks, check)
		tested = tested || target == "test"
	}
}

// installed reports whether the owner's shell knows a word, be it a program or a builtin.
func installed(ctx context.Context, word string) bool {
	return exec.CommandContext(ctx, "sh", "-c", `command -v "$0"`, word).Run() == nil
}
