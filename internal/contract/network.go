package contract

import (
	"net/netip"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/lazy"
)

// A NetworkMode says whose network a job's commands are on.
type NetworkMode string

// The modes.
const (
	OpenNetwork    NetworkMode = "open"    // the machine's
	PrivateNetwork NetworkMode = "private" // one of their own, with a proxy to the allowed hosts
)

// A Network is the owner's policy on a job's network. The zero value is an open network.
type Network struct {
	Private bool          `json:"private,omitempty"`
	Allow   []HostPattern `json:"allow,omitempty"`
}

// At returns the mode that a level enforces. Only bubblewrap can make a network.
func (n Network) At(level Confinement) NetworkMode {
	if n.Private && level == Bubblewrap {
		return PrivateNetwork
	}
	return OpenNetwork
}

// A Host is a name in lower case, or an address.
type Host string

var hostName = lazy.Regexp(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)

// ParseHost returns the canonical spelling of a host, and reports whether text is a host at all.
func ParseHost(text string) (Host, bool) {
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return Host(addr.Unmap().String()), addr.Zone() == ""
	}
	const longest = 253
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	return Host(name), len(name) <= longest && hostName().MatchString(name)
}

// IsQualified reports whether h is a name that public DNS could have. Some resolvers take "0x7f.1" for an address.
func (h Host) IsQualified() bool {
	return qualified().MatchString(string(h)) && !internal().MatchString(string(h))
}

var (
	qualified = lazy.Regexp(`\.[a-z][a-z0-9-]+$`)
	internal  = lazy.Regexp(`\.(internal|local|localhost|localdomain|lan|corp|home|arpa)$`)
)

// A HostPattern is a [Host], "*.domain" for all below a domain, or [AnyPublic].
type HostPattern string

// AnyPublic matches every host at a public address.
const AnyPublic HostPattern = "*"

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *HostPattern) UnmarshalText(text []byte) error {
	name, wild := strings.CutPrefix(strings.TrimSpace(string(text)), "*.")
	switch host, ok := ParseHost(name); {
	case name == string(AnyPublic) && !wild:
		*p = AnyPublic
	case ok && !wild:
		*p = HostPattern(host)
	case ok && hostName().MatchString(string(host)):
		*p = "*." + HostPattern(host)
	default:
		// The text is not quoted, since a URL may hold a login.
		return fault.New(fault.InvalidArgument, "that is not a host").
			WithHint(`write "example.com", "*.example.com" or "*", with no scheme, port or path`)
	}
	return nil
}

// names reports whether p matches h by its name or its domain. [AnyPublic] names no host.
func (p HostPattern) names(h Host) bool {
	if domain, wild := strings.CutPrefix(string(p), "*."); wild {
		_, err := netip.ParseAddr(string(h))
		return err != nil && strings.HasSuffix(string(h), "."+domain)
	}
	return string(p) == string(h)
}

// Names reports whether n allows h by its name or its domain, and not only through [AnyPublic].
func (n Network) Names(h Host) bool {
	return slices.ContainsFunc(n.Allow, func(p HostPattern) bool { return p.names(h) })
}

// MayReach reports whether n could allow h, depending on its address. If not, h must not even be looked up.
func (n Network) MayReach(h Host) bool { return n.Names(h) || slices.Contains(n.Allow, AnyPublic) }

// Admits reports whether h may be dialled at addr, on a machine whose own addresses are own. Whoever owns a name
// chooses its address. So only a listed name may lead to a private network, and only a listed address or localhost
// name may lead to this machine or its link.
func (n Network) Admits(h Host, addr netip.Addr, own []netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	switch {
	case string(h) == addr.String() && n.Names(h):
		return true
	case addr.IsLoopback():
		return n.Names(h) && (h == "localhost" || strings.HasSuffix(string(h), ".localhost"))
	case !addr.IsGlobalUnicast(), slices.Contains(own, addr):
		return false
	case !isPublic(addr):
		return n.Names(h)
	}
	return n.MayReach(h)
}

var (
	// inward has the ranges, besides the private ones, that lead to no public host:
	// https://www.iana.org/assignments/iana-ipv4-special-registry
	inward = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("168.63.129.16/32"),                              // Azure's host agent
		netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"), // tunnels to any IPv4 address
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(inward, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Grant returns the edit with which the owner lets jobs reach hosts too.
func (n Network) Grant(hosts []Host) string {
	var entries []string
	for _, p := range n.Allow {
		entries = append(entries, `"`+string(p)+`"`)
	}
	for _, h := range hosts {
		if !n.Names(h) {
			entries = append(entries, `"`+string(h)+`"`)
		}
	}
	return "under [network] in .remit.toml, write allow = [" + strings.Join(entries, ", ") + "]"
}
