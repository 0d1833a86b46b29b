package main

import (
	"fmt"
	"strings"
	"testing"

	"remit/internal/job"
)

func TestAReportTakesNoProcessForEachFinding(t *testing.T) {
	t.Parallel()
	const files = 20
	w := newWorld(t, map[string]string{".remit.toml": "[review]\nrounds = 1\n"})
	var findings []string
	for i := range 2 * files {
		findings = append(findings, fmt.Sprintf(`{"severity": "high", "file": "d/%d", "line": 1, "title": "t%d"}`, i/2, i))
	}
	w.job(job.Blocked, "run", fakeTask(fmt.Sprintf(`
builder() { mkdir d; for i in $(seq 0 %d); do echo "code $i" >d/$i; done; }
reviewer() { verdict '{"verdict": "request_changes", "findings": [%s]}'; }`, files-1, strings.Join(findings, ","))))

	out := w.must("sh", "-c", "REMIT_DEBUG=1 remit report last --html 2>&1")
	if excerpts := strings.Count(out, `class="marked"`); excerpts != len(findings) {
		t.Errorf("%d of %d findings have their code", excerpts, len(findings))
	}
	if processes := strings.Count(out, "msg=run"); processes == 0 || processes >= files {
		t.Errorf("the report took %d processes", processes)
	}
}
