package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"remit/internal/api"
	"remit/internal/tier"
)

// nightOf returns a batch file of n tasks. The first can land, the second is blocked, and
// the third asks. The rest wait for the second, which gives a large batch at little cost.
func nightOf(w *world, n int, said string) string {
	quoted, err := json.Marshal(said)
	w.check(err)
	var file strings.Builder
	for i, script := range []string{
		`builder() { echo two >a.txt; deliver '{"summary": %[1]s, "assumptions": [%[1]s]}'; }`,
		`builder() { deliver '{"status": "blocked", "summary": %s}'; }`,
		`builder() { ask '%[2]s' '%[2]s'; }`,
	} {
		fmt.Fprintf(&file, "[[tasks]]\nid = 't%d'\ntitle = '<img src=/title>'\ntask = '''\n%s'''\n",
			i, fakeTask(fmt.Sprintf(script, quoted, said)))
	}
	for i := 3; i < n; i++ {
		fmt.Fprintf(&file, "[[tasks]]\nid = 't%d'\ntask = 'Go on.'\ndepends_on = ['t1']\n", i)
	}
	return file.String()
}

func TestBatchPageInABrowser(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	for _, n := range []int{3, 100} {
		t.Run(fmt.Sprint(n, " jobs"), func(t *testing.T) {
			w := newWorld(t, nil)
			w.check(writeFiles(w.dir, map[string]string{"night.toml": nightOf(w, n, hostileMarkup)}))
			b := decoded[api.Batch](w, "batch", filepath.Join(w.dir, "night.toml"))
			w.run("remit", "wait", string(b.ID))
			tab := openPage(w, w.must("remit", "report", string(b.ID), "--html"))

			expectTexts(tab, w, map[string]string{
				".landing .command": "remit land " + string(b.ID), ".landing li": hostileMarkup,
				".landing .line span": "<img src=/title>", ".todo + .todo .why .said": hostileMarkup, ".todo li": hostileMarkup,
				".job .assumptions li": hostileMarkup,
			})
			expectClaims(tab, w, map[string]string{
				"two things need the owner": `document.querySelectorAll('.todo').length == 2`,
				"each task has a track":     fmt.Sprintf(`document.querySelectorAll('.track > a').length == %d`, n),
				"a build is drawn":          `document.querySelector('.track .building').getBoundingClientRect().width > 0`,
				"the evidence is folded":    fmt.Sprintf(`document.querySelectorAll('.job:not([open])').length == %d`, n),
			})
			expectSafeAndLegible(tab, w)
			expectFirstScreen(tab, w)
			follow := `new Promise(done => {
				document.querySelector('.job').ontoggle = e => done(e.target.open)
				document.querySelector('.landing a').click()
			})`
			expectClaims(tab, w, map[string]string{"a task's name opens its evidence": follow})
		})
	}
}

func expectFirstScreen(tab context.Context, w *world) {
	w.t.Helper()
	w.check(chromedp.Do(tab, chromedp.EmulateViewport(1280, 900)))
	expectClaims(tab, w, map[string]string{
		"every command is on the first screen": `[...document.querySelectorAll('.command')].every(c => c.getBoundingClientRect().bottom < 900)`,
	})
}
