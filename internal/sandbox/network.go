package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"remit/internal/contract"
)

// A Network is a private loopback interface, shared by the commands whose [Spec] names it. They can
// reach no address or abstract socket outside it.
type Network struct {
	// Listeners are inside the network, and the caller accepts on them from outside.
	Listeners []net.Listener

	// The namespaces last while these are open, or a command is in them.
	userNS, netNS *os.File
}

// OpenNetwork makes a network with a listener on 127.0.0.1 for each of ports, in order.
// Port 0 stands for any free one. At any level but Bubblewrap the error is [errors.ErrUnsupported].
func (b Box) OpenNetwork(ctx context.Context, ports ...uint16) (*Network, error) {
	if b.Level != contract.Bubblewrap {
		return nil, noNetworkAt(b.Level)
	}
	n, err := openNetwork(ctx, realPath(b.Self), ports)
	if err != nil {
		return nil, fmt.Errorf("open a private network: %w", err)
	}
	return n, nil
}

func noNetworkAt(level contract.Confinement) error {
	return fmt.Errorf("a private network at sandbox level %s: %w", level, errors.ErrUnsupported)
}

// Close closes the listeners that are still open, and lets no further command in.
// Commands that are running keep their loopback.
func (n *Network) Close() error {
	var errs []error
	for _, listener := range n.Listeners {
		if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	for _, namespace := range []*os.File{n.userNS, n.netNS} {
		if err := namespace.Close(); namespace != nil && !errors.Is(err, os.ErrClosed) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
