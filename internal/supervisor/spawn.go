package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"remit/internal/config"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/proc"
	"remit/internal/runner"
	"remit/internal/store"
)

// Command is the hidden command of remit that calls [Main].
const Command = "__supervise"

// ordersFD is the pipe on which a supervisor gets its orders.
const ordersFD = 3

// orders are everything that a supervisor is told, apart from its environment. The environment is never
// written down.
type orders struct {
	ID            job.SupervisorID
	Dirs          config.Dirs
	User          config.User
	Tools         opencode.Tools
	Self, Program string
}

// A Spawned is a supervisor that has started, and waits for [Spawned.Release].
type Spawned struct {
	ID   job.SupervisorID
	PID  int
	pipe *os.File
}

// Spawn starts a supervisor that will run jobs as r would. The caller dispatches jobs to it, and then releases
// it. The caller's death releases it too.
//
// The supervisor's lock is taken before the process starts, so its jobs never look lost.
func Spawn(r *runner.Runner) (*Spawned, error) {
	id := job.SupervisorID(host.NewID())
	lock, err := holdLock(layout.Data(r.Dirs.Data).SupervisorLock(id))
	if err != nil {
		return nil, fmt.Errorf("start a supervisor: %w", err)
	}
	defer lock.Close()
	read, write, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start a supervisor: %w", err)
	}
	// The lock file is the supervisor's output, so the lock lasts exactly as long as the process.
	pid, err := proc.Detach([]string{cmp.Or(r.Supervisor, r.Self), Command}, r.Environ, lock, read)
	read.Close()
	if err == nil {
		o := orders{ID: id, Dirs: r.Dirs, User: r.User, Tools: r.Tools, Self: r.Self, Program: r.Program}
		err = json.NewEncoder(write).Encode(o)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a supervisor: %w", err), write.Close(), os.Remove(lock.Name()))
	}
	return &Spawned{ID: id, PID: pid, pipe: write}, nil
}

// Release lets the supervisor look for its jobs. If it has none, it exits.
func (s *Spawned) Release() { s.pipe.Close() }

// Main runs a supervisor, in the process that [Spawn] started. It can drive jobs of the fleet only if seater
// is not nil.
func Main(seater runner.Seater) error {
	pipe := os.NewFile(ordersFD, "orders")
	var o orders
	if err := json.NewDecoder(pipe).Decode(&o); err != nil {
		return fmt.Errorf("read the orders: %w", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	data := layout.Data(o.Dirs.Data)
	db, err := store.Open(ctx, data.Database())
	if err != nil {
		return err
	}
	defer db.Close()
	account, err := opencode.LoadAccount(os.Environ())
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, pipe); err != nil {
		return fmt.Errorf("wait to be released: %w", err)
	}
	pipe.Close()

	h := host.New(db, &runner.Runner{
		Dirs: o.Dirs, User: o.User, Tools: o.Tools, Account: account,
		Self: o.Self, Program: o.Program, Environ: os.Environ(),
	})
	h.Runner.KeepDebugLog()
	if err := supervise(ctx, h, o.ID, seater); err != nil {
		return err
	}
	return os.Remove(data.SupervisorLock(o.ID))
}

// holdLock creates a file and locks it. The lock goes wherever the descriptor
// goes, and ends with the last process that has it.
func holdLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return f, nil
}
