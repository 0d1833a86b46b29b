package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"remit/internal/contract"
)

// Where, in a home, most tools keep their caches and their data.
const userCache, userData = "Library/Caches", "Library"

var (
	// platformLevels are the levels worth trying, strongest first.
	platformLevels = []contract.Confinement{contract.Seatbelt}
	// devices are what ordinary programs need of /dev.
	devices = []string{
		"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
		"/dev/tty", "/dev/ptmx", "/dev/fd", "/dev/dtracehelper",
	}
	// sharedTempDirs are used by programs that ignore TMPDIR.
	sharedTempDirs = []string{"/tmp", "/var/folders"}

	errNoLandlock   = fmt.Errorf("landlock on macOS: %w", errors.ErrUnsupported)
	errNoNamespaces = fmt.Errorf("namespaces on macOS: %w", errors.ErrUnsupported)
)

func startLandlocked(view, *exec.Cmd) error { return errNoLandlock }

func enterLandlock(view) error { return errNoLandlock }

func openNetwork(context.Context, string, []uint16) (*Network, error) { return nil, errNoNamespaces }

func runNetwork([]string) error { return errNoNamespaces }

func (*Network) enter() (argv []string, release func(), err error) { return nil, nil, errNoNamespaces }
