package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"remit/internal/job"
)

// openBrowser returns a tab of a headless Chromium that makes no requests of its own.
func openBrowser(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		unavailable(t, "Chromium is missing: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-quic", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, giveUp := context.WithTimeout(context.Background(), patience)
	t.Cleanup(giveUp)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return ctx
}

func evaluate[T any](tab context.Context, w *world, expression string) T {
	w.t.Helper()
	value, err := chromedp.Run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	w.check(err)
	return value
}

var hostileMarkup = `</title></style></td></p>"><script>window.ran=1</script><img src=/image onerror=window.ran=1><a href=/link>` +
	strings.Repeat("wide", 40)

// openPage returns a tab of a phone's size that shows page. The test fails if the page requests anything.
func openPage(w *world, page string) context.Context {
	w.t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			w.t.Errorf("the page requested %s", r.URL)
		}
		_, _ = io.WriteString(out, page)
	}))
	w.t.Cleanup(server.Close)
	tab := openBrowser(w.t)
	w.check(chromedp.Do(tab, chromedp.EmulateViewport(360, 740), chromedp.Navigate(server.URL)))
	return tab
}

// expectTexts compares the text of the first element that each selector matches.
func expectTexts(tab context.Context, w *world, texts map[string]string) {
	w.t.Helper()
	for selector, want := range texts {
		if got := evaluate[string](tab, w, fmt.Sprintf(`document.querySelector(%q).textContent`, selector)); got != want {
			w.t.Errorf("%s reads %q, want %q", selector, got, want)
		}
	}
}

// expectClaims checks that the expression of each claim is true.
func expectClaims(tab context.Context, w *world, claims map[string]string) {
	w.t.Helper()
	for claim, expression := range claims {
		if !evaluate[bool](tab, w, expression) {
			w.t.Errorf("it is not so that %s", claim)
		}
	}
}

func TestReportInABrowser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	markup := hostileMarkup
	said, err := json.Marshal(markup)
	w.check(err)
	script := fmt.Sprintf(`
builder() {
	echo '%[1]s' "$ROUND" | tee a.txt >'<img src=name>.txt'
	deliver '{"summary": %[2]s, "residual_risks": [%[2]s], "responses": [{"id": "F1", "action": "dispute", "note": %[2]s}]}'
}
reviewer() {
	[ "$ROUND" = 2 ] || verdict '{"verdict": "request_changes", "summary": %[2]s,
		"findings": [{"severity": "high", "file": "a.txt", "line": 1, "title": %[2]s, "detail": %[2]s}]}'
}`, markup, said)
	w.job(job.Ready, "run", markup+"\n"+fakeTask(script))

	tab := openPage(w, w.must("remit", "report", "last", "--html"))
	expectTexts(tab, w, map[string]string{
		".lead .said": markup, ".finding h3": markup, ".talk p:last-child": markup,
		".marked td": markup + " 1", ".added td": markup + " 2", ".file code": "<img src=name>.txt",
	})
	expectSafeAndLegible(tab, w)
}

// expectSafeAndLegible checks what holds for every page.
func expectSafeAndLegible(tab context.Context, w *world) {
	w.t.Helper()
	expectClaims(tab, w, map[string]string{
		"no script ran":       `!window.ran`,
		"text made no markup": `!document.querySelector('script, img, [onerror], [href]:not([href^="#"])')`,
		"it fits a phone":     `document.documentElement.scrollWidth <= 360`,
		"its policy stops a request": `new Promise(done => {
			document.addEventListener('securitypolicyviolation', () => done(true))
			fetch('/probe').then(() => done(false), () => {})
		})`,
	})
	for scheme, wantDark := range map[string]bool{"light": false, "dark": true} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		w.check(err)
		red := evaluate[[]int](tab, w, `['backgroundColor', 'color'].map(p => +getComputedStyle(document.body)[p].match(/\d+/)[0])`)
		if dark := red[0] < red[1]; dark != wantDark {
			w.t.Errorf("in the %s scheme the page's red is %d, and the text's %d", scheme, red[0], red[1])
		}
	}
}

func TestReportSaysWhenTheAuditChainIsBroken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`))
	w.execSQL(`UPDATE audit SET actor = 'someone' WHERE seq = 3`)
	for _, form := range []string{"--html", "--html=false"} {
		if text := w.must("remit", "report", "last", form); !strings.Contains(text, "The audit chain is broken") {
			t.Errorf("remit report %s does not say so:\n%s", form, text)
		}
	}
}
