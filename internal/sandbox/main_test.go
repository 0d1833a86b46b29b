package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"remit/internal/contract"
	"remit/internal/proc"
	"remit/internal/tier"
)

// starterMode makes the test binary run a script in a sandbox, to be killed.
const starterMode = "starter"

// These make it a server that tells each client its $NAME, or such a client. An address follows.
const serveMode, fetchMode = "serve", "fetch"

type starterOrder struct {
	Box    Box
	Spec   Spec
	Script string
}

func TestMain(m *testing.M) {
	Main()
	if len(os.Args) == 2 && os.Args[1] == starterMode {
		var order starterOrder
		_ = json.NewDecoder(os.Stdin).Decode(&order)
		_, _ = order.Box.Run(context.Background(), order.Spec, proc.Command{
			Argv: []string{"sh", "-c", order.Script}, Stdout: os.Stdout,
		})
		return
	}
	if len(os.Args) == 3 && (os.Args[1] == serveMode || os.Args[1] == fetchMode) {
		os.Exit(talk(os.Args[1], os.Args[2]))
	}
	os.Exit(m.Run())
}

// talk plays the server or the client, and returns the exit code.
func talk(mode, address string) int {
	if mode == fetchMode {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			fmt.Println(err)
			return 1
		}
		_, _ = io.Copy(os.Stdout, conn)
		return 0
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	fmt.Println("listening")
	answer(listener, os.Getenv("NAME"))
	return 0
}

// answer sends text to each client, until the listener is closed.
func answer(listener net.Listener, text string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, text)
		conn.Close()
	}
}

// A machine is a user's files in a temporary directory, and a sandbox among them.
type machine struct {
	*testing.T
	root string
	box  Box
	spec Spec
}

func newMachine(t *testing.T, level contract.Confinement) *machine {
	t.Helper()
	m := &machine{T: t, root: realPath(t.TempDir()), box: Box{Level: level, Self: self(t)}}
	for _, file := range []string{"user/.ssh/id", "source/file", "data/state", "data/work/.git/config", "data/scratch/file"} {
		m.write(file, "text")
	}
	m.spec = Spec{
		Workspace: m.path("data/work"), Repo: m.path("source"), Scratch: m.path("data/scratch"), Caches: m.path("data/caches"),
		Hide:    []string{m.path("data"), m.path("source"), m.path("missing")},
		Environ: []string{"HOME=" + m.path("user"), "PATH=/usr/bin:/bin", "ROOT=" + m.root},
		Pass:    []string{"ROOT"},
	}
	return m
}

// atLevels runs test at each of the platform's levels, and at those in extra.
func atLevels(t *testing.T, test func(*machine), extra ...contract.Confinement) {
	t.Helper()
	for _, level := range slices.Concat(platformLevels, extra) {
		t.Run(string(level), func(t *testing.T) {
			if got, errs := Probe(t.Context(), self(t), level); got != level {
				if os.Getenv("CI") != "" && level == platformLevels[0] {
					t.Fatal(errs)
				}
				t.Skip(errs)
			}
			test(newMachine(t, level))
		})
	}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) write(name, text string) string {
	m.Helper()
	must(m.T, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	must(m.T, os.WriteFile(m.path(name), []byte(text), 0o755))
	return m.path(name)
}

func (m *machine) run(argv ...string) (string, proc.Exit) {
	m.Helper()
	var out strings.Builder
	exit, err := m.box.Run(m.Context(), m.spec, proc.Command{Argv: argv, Stdout: &out, Stderr: &out})
	must(m.T, err)
	return strings.TrimSpace(out.String()), exit
}

// allows fails the test unless each script succeeds.
func (m *machine) allows(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		if out, exit := m.run("sh", "-ec", script); exit.Code != 0 {
			m.Errorf("%s: exit %d: %s", script, exit.Code, out)
		}
	}
}

// refuses fails the test unless each script runs and fails.
func (m *machine) refuses(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		if out, exit := m.run("sh", "-ec", script); exit.Code != 1 && exit.Code != 2 {
			m.Errorf("%s: exit %d, want a refusal: %s", script, exit.Code, out)
		}
	}
}

// TestAsUnprivilegedUser repeats the other tests, since root takes other paths
// through both bubblewrap and the kernel.
func TestAsUnprivilegedUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests are unprivileged already")
	}
	tier.OnlyInGate(t)
	t.Parallel()
	const id = 4242
	dir, err := os.MkdirTemp("", "remit-test-")
	must(t, err)
	defer os.RemoveAll(dir)
	must(t, os.Chown(dir, id, id))
	copied := filepath.Join(dir, "test")
	must(t, exec.Command("install", "-m", "755", self(t), copied).Run())

	cmd := exec.Command(copied, "-test.v", "-test.skip=Projects")
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	must(t, err)
}
