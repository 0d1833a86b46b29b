// Package fleet runs the steps of a job on another machine. docs/fleet.md
// describes it for users.
//
// A [Dispatcher], in the job's supervisor, starts one workflow for a seat and
// one for each step, and runs their code itself. A [Worker] runs their
// activities, none of which is ever retried. Temporal sees ids only: all else
// goes through a bucket.
//
// A worker keeps querying the workflow of each of its seats. Only a supervisor
// that still wants the seat says yes, so one question covers a broken network,
// a dead server and a dead supervisor. Each side gives up once the answers have
// ceased for an agreed time, by its own clock.
//
// # Scale
//
// This is arithmetic for 4,000 running jobs on 1,000 machines. It has not been run.
//
//   - Polls for events give way first, and are the main cost. Ten a second for each job
//     make 40,000 reads under one prefix, where S3 promises 5,500 before it
//     repartitions. That needs a slower poll, or notifications.
//   - Heartbeats make 20,000 calls a second on Temporal's history service. That needs a
//     sharded cluster, or several namespaces. A slower beat makes stopping slower.
//   - Lease queries make 2,700 calls a second. A longer lost_after lowers that.
//   - The roster takes 500 writes a second, as many calls to Temporal, and a listing
//     every 2 s for each job that waits. A lower limits.parallel keeps those jobs
//     in the submitter's queue.
//   - A base is downloaded once for each machine and repository, so the bucket
//     should be near the workers.
//   - A submitter makes one SQLite commit for each model step, and runs a supervisor
//     for each job or batch. Batches, and more submitters, spread that load.
//   - The model's rate limits need an account for each group of machines.
package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"golang.org/x/sync/errgroup"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
)

// reachTimeout is how long the server and the bucket get to show that they exist.
const reachTimeout = 5 * time.Second

// A Fleet is a connection to the server and the bucket that machines share.
type Fleet struct {
	temporal client.Client
	bucket   bucket
	settings config.Fleet
}

// Connect reaches the server and the bucket, or says which of them it cannot.
func Connect(ctx context.Context, settings config.Fleet) (*Fleet, error) {
	if settings.Temporal == "" {
		return nil, unset("Temporal server", "temporal")
	}
	if settings.Bucket == "" {
		return nil, unset("bucket", "bucket")
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	f := &Fleet{settings: settings}
	var both errgroup.Group
	both.Go(func() (err error) { f.temporal, err = dial(ctx, settings); return err })
	both.Go(func() (err error) { f.bucket, err = openBucket(ctx, settings); return err })
	if err := both.Wait(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func unset(what, key string) error {
	return fault.New(fault.InvalidConfig, "the fleet has no %s", what).WithHint("set fleet.%s in the user config, as docs/fleet.md says", key)
}

// Close ends the connection.
func (f *Fleet) Close() {
	if f.temporal != nil {
		f.temporal.Close()
	}
	if f.bucket.Bucket != nil {
		f.bucket.Close()
	}
}

func dial(ctx context.Context, settings config.Fleet) (client.Client, error) {
	// A supervisor's output is taken for its last words, so the SDK keeps quiet.
	options := client.Options{HostPort: settings.Temporal, Namespace: settings.Namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
	var err error
	if options.ConnectionOptions.TLS, err = tlsConfig(settings); err != nil {
		return nil, fault.New(fault.InvalidConfig, "cannot use the fleet's TLS files: %w", err).WithHint("check fleet.tls_ca, fleet.tls_cert and fleet.tls_key")
	}
	if name := settings.APIKeyEnv; name != "" {
		key := os.Getenv(name)
		if key == "" {
			return nil, fault.New(fault.InvalidConfig, "fleet.api_key_env names %s, which is not set", name).WithHint("export the API key for Temporal in it")
		}
		options.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, noServer(settings, err)
	}
	if _, err := c.DescribeTaskQueue(ctx, anyMachine, activityQueue); err != nil {
		c.Close()
		return nil, fault.New(fault.Unavailable, "the Temporal server at %s does not serve the namespace %q: %w", settings.Temporal, settings.Namespace, err).
			WithHint("create it, or correct fleet.namespace in the user config")
	}
	return c, nil
}

// A serverID tells one namespace of one Temporal server from all others,
// whatever address it is reached at.
type serverID string

// server returns the id of the fleet's server, if that answers now.
func (f *Fleet) server(ctx context.Context) (serverID, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	reply, err := f.temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: f.settings.Namespace})
	if err != nil {
		return "", noServer(f.settings, err)
	}
	return serverID(reply.GetNamespaceInfo().GetId()), nil
}

func noServer(settings config.Fleet, cause error) error {
	return fault.New(fault.Unavailable, "no Temporal server answers at %s: %w", settings.Temporal, cause).
		WithHint("start it, or correct fleet.temporal in the user config")
}

// tlsConfig returns nil if nothing in settings calls for TLS.
func tlsConfig(settings config.Fleet) (*tls.Config, error) {
	if settings.TLSCA == "" && settings.TLSCert == "" && settings.APIKeyEnv == "" {
		return nil, nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.TLSCA != "" {
		pem, err := os.ReadFile(settings.TLSCA)
		if err != nil {
			return nil, err
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", settings.TLSCA)
		}
	}
	if settings.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(settings.TLSCert, settings.TLSKey)
		if err != nil {
			return nil, err
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// retry calls try until it succeeds or ctx ends, and returns its last error.
func retry(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || !pause(ctx, beatInterval) {
			return err
		}
	}
}

const (
	rosterPrefix = "machines/"
	// A worker renews its entry every rosterInterval, for as long as it reaches
	// the server. Temporal itself remembers a dead poller for minutes.
	rosterInterval = 2 * time.Second
	rosterExpiry   = 5 * rosterInterval
)

// A Machine is a worker, as it last described itself.
type Machine struct {
	ID      job.MachineID        `json:"id"`
	Label   string               `json:"label"`
	Slots   int                  `json:"slots"`
	Jobs    []job.ID             `json:"jobs"`
	Sandbox contract.Confinement `json:"sandbox"`
	SeenAt  time.Time            `json:"seen_at"`
}

// An entry is what a worker keeps in the bucket.
type entry struct {
	Machine
	// Server is where it looks for work. Sharing the bucket does not prove that.
	Server serverID `json:"server"`
}

func entryOf(id job.MachineID) key[entry] { return key[entry](rosterPrefix + string(id) + ".json") }

func fresh(t time.Time) bool { return time.Since(t) < rosterExpiry }

// roster visits the workers whose entries were renewed lately, until visit returns
// false. It reads each only then. Ours is true of those that use the fleet's server.
func (f *Fleet) roster(ctx context.Context, visit func(m Machine, ours bool) (more bool)) error {
	server, err := f.server(ctx)
	if err != nil {
		return err
	}
	objects, err := f.bucket.list(ctx, rosterPrefix)
	for _, object := range objects {
		// A directory also holds the drafts of what is being written.
		if !strings.HasSuffix(object.Key, ".json") || !fresh(object.ModTime) {
			continue
		}
		e, err := key[entry](object.Key).get(ctx, f.bucket)
		if !absent(err) && (err != nil || !visit(e.Machine, e.Server == server)) {
			return err
		}
	}
	return err
}

// Machines lists the workers that are up, by label.
func (f *Fleet) Machines(ctx context.Context) ([]Machine, error) {
	machines := []Machine{}
	err := f.roster(ctx, func(m Machine, ours bool) bool {
		if ours {
			machines = append(machines, m)
		}
		return true
	})
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.ID, b.ID)) })
	return machines, err
}

// CheckWorkers returns an error unless some worker is up, be it busy.
func (f *Fleet) CheckWorkers(ctx context.Context) error {
	const none = "no worker is up in the fleet"
	var failure error = fault.New(fault.Unavailable, none).
		WithHint("start remit-fleet worker on a machine with the same [fleet] settings")
	err := f.roster(ctx, func(m Machine, ours bool) bool {
		if ours {
			failure = nil
			return false
		}
		failure = fault.New(fault.Unavailable, "%s: %s has this bucket, but another Temporal server",
			none, redact.Printable(m.Label)).WithHint("see that fleet.temporal leads to one server from both machines")
		return true
	})
	return cmp.Or(err, failure)
}

// isUp reports whether a worker is up, as far as can be told.
func (f *Fleet) isUp(ctx context.Context, id job.MachineID) bool {
	e, err := entryOf(id).get(ctx, f.bucket)
	if err != nil || !fresh(e.SeenAt) {
		return false
	}
	server, err := f.server(ctx)
	return err != nil || e.Server == server
}
