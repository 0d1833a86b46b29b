package contract

import (
	"net/netip"
	"strings"
	"testing"
)

func networkOf(t *testing.T, allow string) Network {
	t.Helper()
	n := Network{Private: true}
	for text := range strings.FieldsSeq(allow) {
		var p HostPattern
		if err := p.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		n.Allow = append(n.Allow, p)
	}
	return n
}

func TestWhichAddressAHostMayBeDialledAt(t *testing.T) {
	const public, own = "8.8.8.8", "9.9.9.9"
	for _, tt := range []struct{ allow, host, admitted, refused string }{
		{"*", "a.example", public + " 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808", own + " ::ffff:" + own},
		{"*", "a.example", "", "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.0.0.0 0.1.2.3 :: 169.254.169.254 fe80::1 fe80::1%eth0"},
		{"*", "a.example", "", "10.0.0.1 172.16.0.1 192.168.1.1 100.100.100.200 198.18.0.1 fd00:ec2::254 168.63.129.16 192.0.0.192"},
		{"*", "a.example", "", "224.0.0.1 255.255.255.255 240.0.0.1 ff02::1 64:ff9b::a00:1 64:ff9b::7f00:1 2002:a00:1:: ::a00:1"},
		{"*", "localhost", "", "127.0.0.1"},
		{"*", "10.0.0.1", "", "10.0.0.1"},
		{"", "a.example", "", public},
		{"A.Example.", "a.example", public + " 10.0.0.1", "127.0.0.1 169.254.169.254 0.0.0.0 " + own},
		{"a.example", "b.a.example", "", public},
		{"*.example", "b.a.example", public + " 10.0.0.1", "127.0.0.1"},
		{"*.a.example", "a.example", "", public},
		{"*.a.example", "bada.example", "", public},
		{"*.8", public, "", public},
		{"localhost", "localhost", "127.0.0.1 ::1", "169.254.169.254"},
		{"127.0.0.1 [::1]", "127.0.0.1", "127.0.0.1", "127.0.0.2"},
		{"127.0.0.1 [::1]", "::1", "::1", ""},
	} {
		n := networkOf(t, tt.allow)
		for want, addrs := range map[bool]string{true: tt.admitted, false: tt.refused} {
			for addr := range strings.FieldsSeq(addrs) {
				if got := n.Admits(Host(tt.host), netip.MustParseAddr(addr), []netip.Addr{netip.MustParseAddr(own)}); got != want {
					t.Errorf("with %q, %s at %s: got %t", tt.allow, tt.host, addr, got)
				}
			}
		}
	}
}

func TestWhatIsNoHostPattern(t *testing.T) {
	for _, text := range []string{"", "https://a.example", "a.example:443", "a.example/x", "*a.example", "a.*", "*.", "*.*", "a b", "fe80::1%eth0", "ä.example"} {
		if err := new(HostPattern).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestOnlyAPublicNameIsLeftToAnotherProxy(t *testing.T) {
	for host, want := range map[Host]bool{
		"a.example": true, "intranet": false, "metadata.google.internal": false, "0x7f.1": false, "2130706433": false, "a.localhost": false,
	} {
		if host.IsQualified() != want {
			t.Errorf("%s: got %t", host, !want)
		}
	}
}
