package git

import (
	"context"
	"fmt"
	"strings"

	"remit/internal/fault"
)

const installHint = "install git 2.39 or later, and put it first on PATH"

// Version returns the version of the git on PATH, such as "2.39.5".
// A git that is missing or too old is [fault.Unavailable].
func Version(ctx context.Context) (string, error) {
	out, err := User("/").output(ctx, nil, "version")
	if err != nil {
		return "", err
	}
	version := strings.TrimSpace(strings.TrimPrefix(out, "git version "))
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return "", fault.New(fault.Unavailable, "git reports the unknown version %q", version).WithHint(installHint)
	}
	if major < 2 || major == 2 && minor < 39 {
		return "", fault.New(fault.Unavailable, "git %s is too old", version).WithHint(installHint)
	}
	return version, nil
}
