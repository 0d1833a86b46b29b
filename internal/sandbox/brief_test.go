package sandbox

import (
	"context"
	"os/exec"
	"testing"
	"time"
)

// A bubblewrap that is killed alone in its first moments leaves a child, which would keep the pipe open.
func TestABriefBubblewrapLeavesNothingHoweverEarlyItIsEnded(t *testing.T) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Skip(err)
	}
	t.Parallel()
	for moment := range 100 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(moment)*50*time.Microsecond)
		cmd := briefBubblewrap(ctx, bwrap, []string{"--unshare-user", "--dev-bind", "/", "/", "--", "sleep", "100"})
		cmd.WaitDelay = time.Minute
		began := time.Now()
		_, _ = cmd.Output() // It returns once nothing holds the pipe, or else after the delay.
		cancel()
		if time.Since(began) >= cmd.WaitDelay {
			t.Fatalf("a process has outlived moment %d", moment)
		}
	}
}
