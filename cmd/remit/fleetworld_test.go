package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"remit/internal/api"
	"remit/internal/job"
)

var buildFleet = sync.OnceValue(func() error { return build("remit/cmd/remit-fleet", raceEnabled()) })

func fleetPath() string { return filepath.Join(binDir, "remit-fleet") }

// A fleetSettings is a [fleet] table, with a namespace that one test has to itself.
type fleetSettings struct {
	t                           *testing.T
	temporal, namespace, bucket string
	// lostAfter is long by default, since the machine that runs the tests is busy.
	lostAfter string
}

// fleetServers returns the servers of .ci/with-fleet, and no namespace.
func fleetServers(t *testing.T) fleetSettings {
	t.Helper()
	f := fleetSettings{t: t, temporal: os.Getenv("REMIT_TEST_TEMPORAL"), bucket: os.Getenv("REMIT_TEST_BUCKET"), lostAfter: "1m"}
	if f.temporal == "" || f.bucket == "" {
		unavailable(t, "the fleet's tests need a Temporal server and an S3 store: run them under .ci/with-fleet")
	}
	if err := buildFleet(); err != nil {
		t.Fatal(err)
	}
	return f
}

// newFleet returns a fleet without workers.
func newFleet(t *testing.T) fleetSettings {
	t.Helper()
	f := fleetServers(t)
	f.namespace = rand.Text()
	if err := f.create(); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f fleetSettings) create() error {
	_, err := f.command("operator", "namespace", "create")
	return err
}

// command runs Temporal's own command line on the namespace.
func (f fleetSettings) command(args ...string) (string, error) {
	out, err := temporalCommand(f.t, append(args, "--address", f.temporal, "--namespace", f.namespace)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("temporal %v: %w\n%s", args, err, out)
	}
	return string(out), nil
}

func (f fleetSettings) ask(args ...string) string {
	f.t.Helper()
	out, err := f.command(args...)
	if err != nil {
		f.t.Fatal(err)
	}
	return out
}

func temporalCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("temporal", args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	return cmd
}

// join makes the user config in a Remit home send its jobs to the fleet.
func (f fleetSettings) join(home string) error {
	file := filepath.Join(home, "config.toml")
	text, err := os.ReadFile(file)
	text = fmt.Appendf(nil, "on = \"fleet\"\n%s\n[fleet]\ntemporal = %q\nnamespace = %q\nbucket = %q\nlost_after = %q\n", text, f.temporal, f.namespace, f.bucket, f.lostAfter)
	return errors.Join(err, os.WriteFile(file, text, 0o644))
}

// bucketLogin returns the variables that it takes to reach the bucket.
func bucketLogin() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + cmp.Or(os.Getenv("AWS_ACCESS_KEY_ID"), "none"),
		"AWS_SECRET_ACCESS_KEY=" + cmp.Or(os.Getenv("AWS_SECRET_ACCESS_KEY"), "none"),
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

func (f fleetSettings) enrol(w *world) *world {
	w.check(f.join(w.home()))
	w.env = append(w.env, bucketLogin()...)
	return w
}

// submitter returns a world that has neither OpenCode nor a login for it.
func (f fleetSettings) submitter(files map[string]string) *world {
	w := newWorld(f.t, files)
	w.check(os.RemoveAll(filepath.Join(w.dir, "home/.config")))
	w.check(writeFiles(w.home(), map[string]string{"config.toml": "parallel = 1\n[opencode]\npath = \"/no/opencode\"\n"}))
	return f.enrol(w)
}

// A machine is a world that runs a worker.
type machine struct {
	*world
	worker *exec.Cmd
}

// worker starts a machine, once setUp has had its way with it.
func (f fleetSettings) worker(label string, slots int, setUp ...func(*world)) machine {
	f.t.Helper()
	w := newWorld(f.t, nil)
	for _, do := range setUp {
		do(w)
	}
	m := machine{f.enrol(w), w.command(fleetPath(), "worker", "--label", label, "--slots", fmt.Sprint(slots))}
	log := filepath.Join(w.dir, "worker.log")
	w.check(startWorker(m.worker, log))
	f.t.Cleanup(func() {
		_ = m.worker.Process.Signal(syscall.SIGTERM) // A test may have killed it.
		_ = m.worker.Wait()
		if text, _ := os.ReadFile(log); f.t.Failed() {
			f.t.Logf("worker %s:\n%s", label, text)
		}
	})
	return m
}

// startWorker returns once the worker is ready, or has been killed for not being so.
func startWorker(worker *exec.Cmd, logFile string) error {
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	worker.Stderr = log
	if err := worker.Start(); err != nil {
		return err
	}
	err = eventually(func() error {
		text, err := os.ReadFile(logFile)
		return errors.Join(err, matches(string(text), "~ msg=ready "))
	})
	if err != nil {
		return errors.Join(err, worker.Process.Kill(), worker.Wait())
	}
	return nil
}

// idle returns an error while any process of a job runs on the machine.
func (m machine) idle() error { return nothingUses(filepath.Join(m.home(), "cache", "fleet")) }

// unconfined lets a machine's jobs write to files that a test looks at.
func unconfined(w *world) { w.configure(`sandbox = "off"`) }

func machinesOf(j api.Job) (labels []string) {
	for _, p := range j.Machines {
		if len(labels) == 0 || labels[len(labels)-1] != p.Machine {
			labels = append(labels, p.Machine)
		}
	}
	return labels
}

// awaitDisposal waits until a job's processes are known to be gone.
func (w *world) awaitDisposal(id string) {
	w.t.Helper()
	w.check(eventually(func() error {
		if j := decoded[api.Job](w, "show", id); *j.Disposal != job.Observed {
			return fmt.Errorf("the disposal of job %s is %s", id, *j.Disposal)
		}
		return nil
	}))
}

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// A cable carries TCP connections to one address. While it is locked it carries
// nothing and closes nothing, as a broken network would.
type cable struct {
	sync.RWMutex
	address string
}

func newCable(t *testing.T, to string) *cable {
	t.Helper()
	l := listenOnLoopback(t)
	c := &cable{address: l.Addr().String()}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			go c.carry(near, far)
			go c.carry(far, near)
		}
	}()
	return c
}

func (c *cable) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		c.RLock()
		_, writeErr := to.Write(buffer[:n])
		c.RUnlock()
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

func newProxy(to string) *httputil.ReverseProxy {
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to})
}

func newGRPCProxy(to string) *httputil.ReverseProxy {
	p := newProxy(to)
	p.Transport = &http.Transport{Protocols: cleartextHTTP2()}
	return p
}

func cleartextHTTP2() *http.Protocols {
	p := new(http.Protocols)
	p.SetUnencryptedHTTP2(true)
	return p
}

// grpcMessage returns a body's message, which may be compressed.
func grpcMessage(body []byte) []byte {
	const header = 5
	z, err := gzip.NewReader(bytes.NewReader(body[min(header, len(body)):]))
	if err != nil {
		return body
	}
	message, _ := io.ReadAll(z) // What there is will do.
	return message
}
