package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// silent keeps net/http from logging what a worker sends.
var silent = log.New(io.Discard, "", 0)

// A server is an [http.Server] whose handlers end with it.
type server struct {
	http   *http.Server
	cancel context.CancelFunc
	// handling is held for reading by each handler.
	handling sync.RWMutex
}

func serve(l net.Listener, handler http.Handler) *server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{cancel: cancel}
	s.http = &http.Server{
		ErrorLog: silent, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.handling.RLock()
			defer s.handling.RUnlock()
			if ctx.Err() == nil {
				handler.ServeHTTP(w, r)
			}
		}),
	}
	go func() { _ = s.http.Serve(l) }() // It returns when the server is closed.
	return s
}

// Close drops all connections. Once it has returned, nothing more is passed on or reported.
func (s *server) Close() {
	s.cancel()
	s.http.Close()
	s.handling.Lock()
	defer s.handling.Unlock()
}

// Transport returns the transport for requests to providers. Like OpenCode, it uses the
// user's proxy, and also trusts the certificate authorities in NODE_EXTRA_CA_CERTS.
var Transport = sync.OnceValue(func() http.RoundTripper {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression = true
	if extra, err := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS")); err == nil {
		if roots, err := x509.SystemCertPool(); err == nil && roots.AppendCertsFromPEM(extra) {
			t.TLSClientConfig = &tls.Config{RootCAs: roots}
		}
	}
	return t
})
