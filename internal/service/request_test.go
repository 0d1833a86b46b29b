package service

import "testing"

func TestADigestStaysAsReleasedWithoutTheNewerFields(t *testing.T) {
	const released = "bec66b6cb99031fa"
	req := StartRequest{Task: "Mend it.", Scope: []string{"src"}, MayChangeTests: []string{}}
	if got := req.digest(); got != released {
		t.Errorf("the digest is %s, want %s", got, released)
	}
}
