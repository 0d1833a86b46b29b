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
	"sync/atomic"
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

func TestReportInABrowser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	var page atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			t.Errorf("the page requested %s", r.URL)
		}
		_, _ = io.WriteString(out, *page.Load())
	}))
	t.Cleanup(server.Close)

	markup := `</title></style></td></p>"><script>window.ran=1</script><img src=/image onerror=window.ran=1><a href=/link>` + strings.Repeat("wide", 40)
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
	page.Store(new(w.must("remit", "report", "last", "--html")))

	tab := openBrowser(t)
	w.check(chromedp.Do(tab, chromedp.EmulateViewport(360, 740), chromedp.Navigate(server.URL)))
	for selector, want := range map[string]string{
		".lead .said": markup, ".finding h3": markup, ".talk p:last-child": markup,
		".marked td": markup + " 1", ".added td": markup + " 2", ".file code": "<img src=name>.txt",
	} {
		if got := evaluate[string](tab, w, fmt.Sprintf(`document.querySelector(%q).textContent`, selector)); got != want {
			t.Errorf("%s reads %q, want %q", selector, got, want)
		}
	}
	for claim, expression := range map[string]string{
		"no script ran":       `!window.ran`,
		"text made no markup": `!document.querySelector('script, img, [onerror], [href]:not([href^="#"])')`,
		"it fits a phone":     `document.documentElement.scrollWidth <= 360`,
		"its policy stops a request": `new Promise(done => {
			document.addEventListener('securitypolicyviolation', () => done(true))
			fetch('/probe').then(() => done(false), () => {})
		})`,
	} {
		if !evaluate[bool](tab, w, expression) {
			t.Errorf("it is not so that %s", claim)
		}
	}
	for scheme, wantDark := range map[string]bool{"light": false, "dark": true} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		w.check(err)
		red := evaluate[[]int](tab, w, `['backgroundColor', 'color'].map(p => +getComputedStyle(document.body)[p].match(/\d+/)[0])`)
		if dark := red[0] < red[1]; dark != wantDark {
			t.Errorf("in the %s scheme the page's red is %d, and the text's %d", scheme, red[0], red[1])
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
