package opencode

import (
	"maps"
	"slices"

	"remit/internal/job"
	"remit/internal/lists"
)

// VariableNames returns, in no order, the variables on which the account depends: those that its
// settings refer to or declare, set or not, and those that are set for its providers or for those of models.
func (a Account) VariableNames(models ...job.Model) (names []string) {
	for _, src := range slices.Concat(a.sources, a.managed) {
		for _, reference := range envReference.FindAllSubmatch(src.text, -1) {
			names = append(names, string(reference[1]))
		}
	}
	for _, id := range slices.AppendSeq(lists.Map(models, ProviderOf), maps.Keys(a.settings.Providers)) {
		if id == "" {
			continue
		}
		p := provider{id: id, configured: decode[definition](encode(a.settings.Providers[id]))}
		p.listed = decode[definition](Worker{Account: a}.fetchedListing(id))
		names = append(names, p.configured.Env...)
		for name, value := range a.env {
			if value != "" && p.reads(name) {
				names = append(names, name)
			}
		}
	}
	return names
}
