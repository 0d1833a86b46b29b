package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/lists"
)

// A Proxy is an HTTP proxy that lets a private network reach the hosts that its policy allows.
type Proxy struct {
	// URL is the proxy's address for the commands in that network.
	URL string

	*server
	exit Exit
}

// An Exit says which hosts a [Proxy] may reach, and how.
type Exit struct {
	Network contract.Network
	// Report is told of each request's host, before anything is sent there.
	Report func(host contract.Host, admitted bool)
	// Lookup resolves a name, and Via returns the user's own proxy for a request, if any.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Via    func(*http.Request) (*url.URL, error)
}

// ServeProxy starts a proxy on l. Closing the proxy closes l.
func ServeProxy(l net.Listener, exit Exit) *Proxy {
	p := &Proxy{URL: "http://" + l.Addr().String(), exit: exit}
	p.server = serve(l, http.HandlerFunc(p.handle))
	return p
}

// A route says how to reach one host: through the user's proxy if via is set, and
// otherwise directly at addrs, which the policy has allowed.
type route struct {
	target string // host:port
	via    *url.URL
	addrs  []netip.Addr
}

var errRefused = errors.New("refused")

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	tunnel := r.Method == http.MethodConnect
	host, ok := contract.ParseHost(r.URL.Hostname())
	if !ok || !tunnel && r.URL.Scheme != "http" {
		http.Error(w, "This is the proxy of a Remit job's private network.", http.StatusBadRequest)
		return
	}
	way, err := p.route(r.Context(), host, cmp.Or(r.URL.Port(), "80"), tunnel)
	if err == nil || errors.Is(err, errRefused) {
		p.exit.Report(host, err == nil)
	}
	switch {
	case errors.Is(err, errRefused):
		http.Error(w, fmt.Sprintf("Remit's private network does not allow %s.", host), http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	case tunnel:
		way.tunnel(w, r)
	default:
		way.forward(w, r)
	}
}

func (p *Proxy) route(ctx context.Context, host contract.Host, port string, tunnel bool) (way route, err error) {
	network := p.exit.Network
	if !network.MayReach(host) {
		return route{}, errRefused
	}
	way.target = net.JoinHostPort(string(host), port)
	asked := &url.URL{Scheme: "http", Host: way.target}
	if tunnel {
		asked.Scheme = "https"
	}
	if way.via, err = p.exit.Via(&http.Request{URL: asked}); err != nil {
		return route{}, errors.New("the machine's proxy variable is not a URL") // The error would quote its login.
	}
	found, err := p.exit.Lookup(ctx, "ip", string(host))
	if err != nil && way.via != nil && (network.Names(host) || host.IsQualified()) {
		return way, nil // On a network with a proxy, often only the proxy can resolve public names.
	}
	if err != nil {
		return route{}, fmt.Errorf("cannot find %s", host)
	}
	own := ownAddresses()
	way.addrs = lists.Filter(found, func(addr netip.Addr) bool { return network.Admits(host, addr, own) })
	// The user's proxy picks an address by itself, so with a proxy every address must be allowed.
	if len(way.addrs) == 0 || way.via != nil && len(way.addrs) < len(found) {
		return route{}, errRefused
	}
	return way, nil
}

func ownAddresses() (own []netip.Addr) {
	addrs, _ := net.InterfaceAddrs() // If this fails, the policy's address ranges still apply.
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own
}

// dialTimeout is how long one address is tried.
const dialTimeout = 15 * time.Second

// dial connects to the first of the allowed addresses that answers. It never looks the name up again.
func (way route) dial(ctx context.Context, _, _ string) (conn net.Conn, err error) {
	_, port, _ := net.SplitHostPort(way.target)
	// IPv4 comes first, because many machines have an IPv6 route that leads nowhere.
	ipv4First := func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() }
	for _, addr := range slices.SortedStableFunc(slices.Values(way.addrs), ipv4First) {
		dialer := net.Dialer{Timeout: dialTimeout}
		if conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(addr.Unmap().String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

func (way route) forward(w http.ResponseWriter, r *http.Request) {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: way.dial}
	if way.via != nil {
		transport.Proxy, transport.DialContext = http.ProxyURL(way.via), nil
	}
	proxy := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: silent,
		Rewrite: func(pr *httputil.ProxyRequest) { pr.Out.URL.RawQuery = pr.In.URL.RawQuery },
	}
	proxy.ServeHTTP(w, r)
}

func (way route) tunnel(w http.ResponseWriter, r *http.Request) {
	dial := way.dial
	if way.via != nil {
		dial = way.dialVia
	}
	outside, err := dial(r.Context(), "", "")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer outside.Close()
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// A failure here shows again in splice.
	_, _ = io.WriteString(inside, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = io.CopyN(outside, buffered, int64(buffered.Reader.Buffered()))
	splice(r.Context(), inside, outside)
}

// dialVia has the user's proxy make the connection.
func (way route) dialVia(ctx context.Context, _, _ string) (net.Conn, error) {
	dial, port := (&net.Dialer{Timeout: dialTimeout}).DialContext, "80"
	switch way.via.Scheme {
	case "http":
	case "https":
		dial, port = new(tls.Dialer).DialContext, "443"
	default:
		return nil, fmt.Errorf("the machine's proxy is %s, and only http and https can be chained", way.via.Scheme)
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(way.via.Hostname(), cmp.Or(way.via.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: way.target}, Host: way.target, Header: http.Header{}}
	if user := way.via.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := connect(conn, req); err != nil {
		return nil, errors.Join(fmt.Errorf("the machine's proxy: %w", err), conn.Close())
	}
	return conn, nil
}

func connect(conn net.Conn, req *http.Request) error {
	if err := req.Write(conn); err != nil {
		return err
	}
	// The bytes after the reply belong to the tunnel, and must not end up in a buffer.
	res, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), req) //nolint:bodyclose // Its body is the tunnel.
	if err == nil && res.StatusCode != http.StatusOK {
		return errors.New(res.Status)
	}
	return err
}

type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
