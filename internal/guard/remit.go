package guard

func (s *shell) remit(c command) {
	a := usage{valued: "-C -o --directory --holder --lease --output"}.parse(c.args())
	s.report(ownerOnly(a))
	if a.first() == "report" {
		for _, file := range a.values("-o --output") {
			s.report(s.write("remit report", join(a.dir(c.dir, "-C --directory"), file)))
		}
	}
}

// ownerOnly judges the arguments of remit itself.
func ownerOnly(a arguments) *Denial {
	for _, flag := range []string{"--owner", "--waive", "--unaccepted", "--extend", "--reload"} {
		if a.has(flag) {
			return deny(askOwner, "remit %s is the owner's decision", flag)
		}
	}
	switch verb := a.first(); {
	case among(verb, "discard shell land"):
		return deny(askOwner, "remit %s is the owner's decision", verb)
	case among(verb, "connect init") && a.has("--write"):
		return deny(askOwner, "remit %s --write changes the owner's configuration", verb)
	case !known(verb):
		return deny(spellOut, "the line runs a remit command that cannot be known in advance")
	}
	return nil
}
