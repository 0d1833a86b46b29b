package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"remit/internal/api"
)

// Seconds returns a number of seconds as a duration.
func Seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// BatchUsed is [Used] for a batch, with its budget.
func BatchUsed(b api.Batch) string {
	if b.BudgetUSD == nil {
		return Used(b.Usage)
	}
	return fmt.Sprintf("%s of a budget of %s", Used(b.Usage), cost(b.BudgetUSD, ""))
}

// usageRows adds the rows that say what the tokens and the money went on, and how long a provider was waited for.
func (s *sheet) usageRows(u api.Usage) {
	if u.Input != nil && u.Tokens > 0 {
		s.row("Tokens", fmt.Sprintf("%s input · %s output · %s cache read · %s cache write",
			humanize.Comma(*u.Input), humanize.Comma(*u.Output), humanize.Comma(*u.CacheRead), humanize.Comma(*u.CacheWrite)))
	}
	if len(u.ByRole) > 1 {
		var shares []string
		for _, role := range slices.Sorted(maps.Keys(u.ByRole)) {
			share := u.ByRole[role]
			shares = append(shares, fmt.Sprint(role, " ", cost(share.CostUSD, humanize.Comma(share.Tokens)+" tokens")))
		}
		s.row("By role", strings.Join(shares, " · "))
	}
	if u.WaitedSeconds > 0 {
		s.row("Waited", fmt.Sprint(max(time.Second, Seconds(u.WaitedSeconds).Round(time.Second)), " for the provider"))
	}
}
