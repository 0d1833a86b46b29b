package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/layout"
	"remit/internal/proc"
	"remit/internal/procid"
)

// A service is a server that runs beside a stage's other processes.
type service struct {
	contract.Service
	stop context.CancelFunc
	// The rest may be read once ended is closed.
	ended chan struct{}
	exit  proc.Exit
	err   error
	out   *output
}

// A ServiceError says that a service did not come up. The cause may lie in the tree.
type ServiceError struct{ SetupError }

// Unwrap lets a caller treat e as a [SetupError], if it does not care whether the tree is at fault.
func (e *ServiceError) Unwrap() error { return &e.SetupError }

// serve starts the policy's services in order, each once the one before is ready.
func (s *stage) serve(ctx context.Context) error {
	if b := s.serviceStage; b != nil {
		b.spec = s.spec
		b.spec.Workspace, b.spec.Alias = b.workspace.Dir(), b.workspace.HistoryLink()
		if err := b.lend(); err != nil {
			return err
		}
		return b.serve(ctx)
	}
	for _, declared := range s.site.Policy.Services {
		if err := s.takePorts(ctx); err != nil {
			return err
		}
		if err := s.startService(ctx, declared); err != nil {
			return s.explainService(ctx, declared, err)
		}
	}
	return nil
}

// stageBuilder opens a stage in the builder's workspace. Its services will run in the clean workspace, on
// tree. Services are the builder's code, and start before OpenCode does. In the builder's workspace they
// could plant a plugin for OpenCode to load, and their files would enter the change.
func (w jobWorkspace) stageBuilder(ctx context.Context, tree change.Tree, sink Sink) (*stage, error) {
	if len(w.site.Policy.Services) == 0 {
		return w.openStage(ctx, forBuilder, sink)
	}
	clean := w.workspaceOf(w.site, layout.Check)
	clean.lock = w.lock
	// A broken recipe is no error here, since the builder's job may be to fix it. A service that needs it fails later.
	if err := clean.readyForCommands(ctx, tree, sink); err != nil && setupFailure(ctx, err) == nil {
		return nil, err
	}
	s, err := w.openStage(ctx, forBuilder, sink)
	if err != nil {
		return nil, err
	}
	s.serviceStage = &stage{jobWorkspace: clean, purpose: forBuilder, box: s.box, redactor: s.redactor, emit: s.emit}
	return s, nil
}

const (
	// probeTimeout bounds a single run of a ready command, which may itself wait for the service.
	probeTimeout = 5 * time.Second
	// untilItPasses runs its arguments again and again.
	untilItPasses = `until "$@"; do sleep 0.1; done`
)

func (s *stage) startService(ctx context.Context, declared contract.Service) error {
	failure := func(status evidence.CheckStatus, output, why string) SetupError {
		clean := Clean(s.redactor)
		return SetupError{evidence.CheckResult{
			Name: contract.ServiceLabel(declared.Name), Command: contract.Command(clean(string(declared.Run))),
			Status: status, Output: strings.TrimSpace(strings.TrimSpace(output) + "\n" + clean(why)),
		}}
	}
	exit, said, err := s.probe(ctx, declared)
	switch {
	case err != nil, ctx.Err() != nil:
		return cmp.Or(context.Cause(ctx), err)
	case exit.StartError != "":
		return &ServiceError{failure(evidence.EnvironmentBlocked, said, "its ready command cannot run: "+exit.StartError)}
	case exit.Code == 0:
		const stranger = "its ready command, %q, passes before it is started: that is someone else's server"
		return new(failure(evidence.EnvironmentBlocked, "", fmt.Sprintf(stranger, declared.Ready)))
	}

	began := time.Now()
	svc := s.launchService(ctx, declared)
	awaited, cancel := context.WithTimeout(ctx, declared.Timeout.Std())
	defer cancel()
	go func() {
		<-svc.ended
		cancel()
	}()
	poll := append([]string{"/bin/sh", "-c", untilItPasses, "sh"}, declared.Ready.Argv()...)
	exit, said, err = s.runQuietly(awaited, proc.Command{Argv: poll})
	if err == nil && exit.Code != 0 && svc.hasEnded() && svc.exit.Code == 0 {
		exit, said, err = s.probe(ctx, declared) // A service may exit successfully once its work is done.
	}
	switch {
	case err != nil, ctx.Err() != nil:
		return cmp.Or(context.Cause(ctx), err)
	case svc.hasEnded() && svc.err != nil:
		return svc.err
	case svc.hasEnded() && svc.exit.Code != 0, svc.hasEnded() && exit.Code != 0:
		return &ServiceError{failure(evidence.CheckFailed, svc.out.tail, "it "+svc.ending()+" before it was ready")}
	case exit.Code != 0:
		svc.stop()
		<-svc.ended
		why := fmt.Sprintf("%q did not pass within %s %s", declared.Ready, declared.Timeout, lastLine(said))
		return &ServiceError{failure(evidence.TimedOut, svc.out.tail, why)}
	}
	return s.progress("service %s: ready (%s)", declared.Name, time.Since(began).Round(time.Millisecond))
}

// probe runs a service's ready command once.
func (s *stage) probe(ctx context.Context, declared contract.Service) (proc.Exit, string, error) {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, declared.Timeout.Std()))
	defer cancel()
	return s.runQuietly(ctx, proc.Command{Argv: declared.Ready.Argv()})
}

// runQuietly runs a command without logging its output, and returns the tail of that output.
func (s *stage) runQuietly(ctx context.Context, c proc.Command) (proc.Exit, string, error) {
	p := s.newProcess()
	out := p.newTail()
	c.Stdout, c.Stderr = out, out
	exit, err := p.run(ctx, c, out.flush)
	if p.sinkErr == nil && ctx.Err() != nil {
		exit.Code, err = cmp.Or(exit.Code, 1), nil // It was stopped, and so has not passed.
	}
	return exit, out.tail, err
}

// launchService returns once the service's process is recorded, or has failed to start.
func (s *stage) launchService(ctx context.Context, declared contract.Service) *service {
	ctx, stop := context.WithCancel(ctx)
	p := s.newProcess()
	p.announcement.Kind = ServiceStarted
	svc := &service{Service: declared, stop: stop, ended: make(chan struct{}), out: p.newTail()}
	s.services = append(s.services, svc)
	launched := make(chan struct{})
	command := proc.Command{
		Argv: declared.Run.Argv(), Daemon: true, Stdout: svc.out, Stderr: svc.out,
		Started: func(procid.Record) error { close(launched); return nil },
	}
	go func() {
		defer close(svc.ended)
		svc.exit, svc.err = p.run(ctx, command, svc.out.flush)
	}()
	select {
	case <-launched:
	case <-svc.ended:
	}
	return svc
}

func (svc *service) hasEnded() bool {
	select {
	case <-svc.ended:
		return true
	default:
		return false
	}
}

// ending says how a service ended.
func (svc *service) ending() string {
	if svc.exit.StartError != "" {
		return "could not start (" + svc.exit.StartError + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("exited with %d %s", svc.exit.Code, lastLine(svc.out.tail)))
}

// lastLine quotes the end of an output, in brackets, if there is any.
func lastLine(output string) string {
	if line := (evidence.CheckResult{Output: output}).LastLine(); line != "" {
		return "(" + line + ")"
	}
	return ""
}

// deadServices says which services have ended by themselves, for the output of a check that fails.
func (s *stage) deadServices() (text string) {
	for _, svc := range s.services {
		if svc.hasEnded() {
			text += Clean(s.redactor)(fmt.Sprintf("\nservice %s had %s", svc.Name, svc.ending()))
		}
	}
	return text
}

// stopServices stops the services, the last one first.
func (s *stage) stopServices() error {
	if len(s.services) == 0 {
		return nil
	}
	gone := true
	for _, svc := range slices.Backward(s.services) {
		svc.stop()
		<-svc.ended
		gone = gone && svc.exit.Gone
	}
	s.services = nil
	return s.emit(Event{Kind: ServicesEnded, Gone: gone})
}
