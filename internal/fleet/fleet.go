// Package fleet runs the steps of a job on another machine. docs/fleet.md
// describes it for users.
//
// A [Dispatcher], in the job's supervisor, starts one workflow for a seat and
// one for each step, and runs their code itself. A [Worker] runs their
// activities, none of which is ever retried. Temporal sees ids only: all else
// goes through a bucket.
//
// A seat is one job's hold on a slot of one machine. The worker keeps querying the workflow of each of
// its seats, and only a supervisor that still wants the seat answers yes. So this one query detects a
// broken network, a dead server and a dead supervisor. Each side gives up, by its own clock, once
// there has been no answer for an agreed time.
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
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"golang.org/x/sync/errgroup"

	"remit/internal/config"
	"remit/internal/fault"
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
	both.Go(func() (err error) {
		f.temporal, err = dial(ctx, settings)
		return err
	})
	both.Go(func() (err error) {
		f.bucket, err = openBucket(ctx, settings)
		return err
	})
	if err := both.Wait(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func unset(what, key string) error {
	return fault.New(fault.InvalidConfig, "the fleet has no %s", what).
		WithHint("set fleet.%s in the user config, as docs/fleet.md says", key)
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
	options := client.Options{
		HostPort:  settings.Temporal,
		Namespace: settings.Namespace,
		// What a supervisor prints is reported as the cause of its death, so the SDK must not log.
		Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	}
	var err error
	if options.ConnectionOptions.TLS, err = tlsConfig(settings); err != nil {
		return nil, fault.New(fault.InvalidConfig, "cannot use the fleet's TLS files: %w", err).
			WithHint("check fleet.tls_ca, fleet.tls_cert and fleet.tls_key")
	}
	if name := settings.APIKeyEnv; name != "" {
		key := os.Getenv(name)
		if key == "" {
			return nil, fault.New(fault.InvalidConfig, "fleet.api_key_env names %s, which is not set", name).
				WithHint("export the API key for Temporal in it")
		}
		options.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, noServer(settings, err)
	}
	if _, err := c.DescribeTaskQueue(ctx, anyMachine, activityQueue); err != nil {
		c.Close()
		return nil, fault.New(fault.Unavailable, "the Temporal server at %s does not serve the namespace %q: %w",
			settings.Temporal, settings.Namespace, err).
			WithHint("create it, or correct fleet.namespace in the user config")
	}
	return c, nil
}

// A serverID tells one namespace of one Temporal server from all others,
// whatever address it is reached at.
type serverID string

// server asks the fleet's server for its id.
func (f *Fleet) server(ctx context.Context) (serverID, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	query := &workflowservice.DescribeNamespaceRequest{Namespace: f.settings.Namespace}
	reply, err := f.temporal.WorkflowService().DescribeNamespace(ctx, query)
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
