package gateway

import (
	"context"
	"io"
	"net"
	"sync"
)

// splice copies between two connections until both have ended, or ctx has.
func splice(ctx context.Context, inside io.ReadWriteCloser, outside net.Conn) {
	defer inside.Close()
	defer outside.Close()
	defer context.AfterFunc(ctx, func() { inside.Close(); outside.Close() })()
	forward := func(to io.WriteCloser, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			to.Close()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { forward(outside, inside) })
	forward(inside, outside)
	both.Wait()
}

// Relay forwards each connection that l accepts to the same port on this machine's loopback, until stop is called.
func Relay(l net.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	_, port, _ := net.SplitHostPort(l.Addr().String())
	go func() {
		for {
			inside, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				outside, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("localhost", port))
				if err != nil {
					inside.Close()
					return
				}
				splice(ctx, inside, outside)
			}()
		}
	}()
	return func() { cancel(); l.Close() }
}
