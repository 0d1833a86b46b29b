package runner

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// A privateNetwork is the network of one stage, with the gateway, the proxy and the relays that lead out of it.
type privateNetwork struct {
	*sandbox.Network
	// forGateway is where a turn's gateway can listen.
	forGateway net.Listener
	proxy      *gateway.Proxy
	stopRelays []func()
	// secrets returns a redactor that also knows the credentials in lower case, as they would
	// appear in a host name.
	secrets func() redact.Redactor

	mu sync.Mutex
	// reported has the hosts that the sink has been told of.
	reported map[job.Dialled]bool
	// refused lists the hosts that were refused to the latest command.
	refused []contract.Host
}

func (w jobWorkspace) hasPrivateNetwork() bool {
	return w.site.Policy.Network.At(w.site.Sandbox) == contract.PrivateNetwork
}

// openNetwork gives s a private network, if its policy asks for one and its level can make that.
func (s *stage) openNetwork(ctx context.Context) error {
	if !s.hasPrivateNetwork() {
		return nil
	}
	policy := s.site.Policy.Network
	ports := lists.Map(s.profile.Ports, func(port int) uint16 {
		return uint16(port) //nolint:gosec // The config checks the range.
	})
	if s.provider != nil {
		policy, ports = allowProvider(s.provider, policy, ports)
	}
	slices.Sort(ports)
	ports = slices.Compact(ports)
	// The last two listeners, on any free port, are for the gateway and the proxy.
	network, err := s.box.OpenNetwork(ctx, append(ports, 0, 0)...)
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			return cause
		}
		return fault.New(fault.Unavailable, "cannot make a private network: %w", err).
			WithHint(`remit doctor says why; mode = "open" under [network] does without one`)
	}
	n := &privateNetwork{Network: network, forGateway: network.Listeners[len(ports)], reported: map[job.Dialled]bool{}}
	n.secrets = sync.OnceValue(func() redact.Redactor {
		return s.redactor.With(lists.Map(redact.Secrets(s.sources(s.profile)), strings.ToLower)...)
	})
	n.stopRelays = lists.Map(network.Listeners[:len(ports)], gateway.Relay)
	n.proxy = gateway.ServeProxy(network.Listeners[len(ports)+1], gateway.Exit{
		Network: policy, Lookup: net.DefaultResolver.LookupNetIP, Via: http.ProxyFromEnvironment,
		Report: func(host contract.Host, admitted bool) { s.dialled(n, job.Dialled{Host: host, Admitted: admitted}) },
	})
	s.private = n
	s.spec.Network, s.spec.Proxy = network, n.proxy.URL
	return nil
}

// allowProvider adds the provider's host, or its local port, for a worker that calls it without the gateway.
func allowProvider(provider *url.URL, n contract.Network, ports []uint16) (contract.Network, []uint16) {
	host, _ := contract.ParseHost(provider.Hostname())
	if port, err := strconv.ParseUint(provider.Port(), 10, 16); err == nil && (host == "localhost" || host == "127.0.0.1") {
		return n, append(ports, uint16(port))
	}
	n.Allow = append(slices.Clip(n.Allow), contract.HostPattern(host))
	return n, ports
}

// dialled notes that a command tried to reach a host, and reports each host once. The name
// comes from the worker, so it may hold a credential.
func (s *stage) dialled(n *privateNetwork, d job.Dialled) {
	if n.secrets().String(string(d.Host)) != string(d.Host) {
		d.Host = "redacted.invalid"
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !d.Admitted && len(n.refused) < job.MaxHosts && !slices.Contains(n.refused, d.Host) {
		n.refused = append(n.refused, d.Host)
	}
	if !n.reported[d] && len(n.reported) < 2*job.MaxHosts {
		n.reported[d] = true
		_ = s.emit(Event{Kind: Dialled, Dialled: d}) // A sink that has failed fails again at the command's next event.
	}
}

// takeRefused returns the hosts that were refused since the last call. n may be nil.
func (n *privateNetwork) takeRefused() (hosts []contract.Host) {
	if n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		hosts, n.refused = n.refused, nil
	}
	return hosts
}

// close does nothing if n is nil.
func (n *privateNetwork) close() {
	if n == nil {
		return
	}
	n.proxy.Close()
	for _, stop := range n.stopRelays {
		stop()
	}
	n.Close()
}

// takePorts takes the project's lock on the machine's ports, so that no other job of the project uses
// a fixed port at the same time. A private network without relayed ports needs no lock.
func (s *stage) takePorts(ctx context.Context) (err error) {
	if s.portLock != nil || s.hasPrivateNetwork() && len(s.profile.Ports) == 0 {
		return nil
	}
	extent := workspace.Extent(s.site.Repo)
	s.portLock, err = awaitLock(ctx, s.data().NetworkLock(extent[len(extent)-1]), "another job's checks or services", s.emit)
	return err
}

// leavePorts gives the lock back, unless services still need it.
func (s *stage) leavePorts() {
	if s.portLock != nil && len(s.services) == 0 {
		s.portLock.Close()
		s.portLock = nil
	}
}
