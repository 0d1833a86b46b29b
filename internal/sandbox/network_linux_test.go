package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/contract"
	"remit/internal/proc"
)

// underBubblewrap is [atLevels] for a test of what only bubblewrap can do.
func underBubblewrap(t *testing.T, test func(*machine)) {
	t.Helper()
	atLevels(t, func(m *machine) {
		if m.box.Level != contract.Bubblewrap {
			m.Skip("this needs namespaces")
		}
		test(m)
	})
}

func (m *machine) openNetwork(ports ...uint16) *Network {
	m.Helper()
	network, err := m.box.OpenNetwork(m.Context(), ports...)
	must(m.T, err)
	m.Cleanup(func() { must(m.T, network.Close()) })
	m.spec.Network = network
	return network
}

// serve runs a server in the sandbox for the rest of the test, and returns once it listens.
func (m *machine) serve(address, name string) {
	m.Helper()
	ctx, cancel := context.WithCancel(m.Context())
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		argv := []string{"env", "NAME=" + name, m.box.Self, serveMode, address}
		_, err := m.box.Run(ctx, m.spec, proc.Command{Argv: argv, Stdout: w})
		w.CloseWithError(err)
	}()
	m.Cleanup(func() { cancel(); <-done })
	defer r.Close()
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "listening\n" {
		m.Fatalf("the server said %q: %v", line, err)
	}
}

// fetch returns a script that prints what the server at address says.
func (m *machine) fetch(address any) string {
	return fmt.Sprint(quote(m.box.Self), " ", fetchMode, " ", address)
}

func TestCommandsShareTheirNetworkAndNoOther(t *testing.T) {
	underBubblewrap(t, func(first *machine) {
		const address = "127.0.0.1:3000"
		machines := map[string]*machine{"first": first, "second": newMachine(first.T, first.box.Level)}
		for name, m := range machines {
			m.openNetwork()
			m.serve(address, name)
		}
		for name, m := range machines {
			script := m.fetch(address) + " | grep -x " + name
			m.allows(script)
			m.withShell()
			m.allows("$SH -c " + quote(script))
		}
	})
}

func TestANetworkIsLeftOnlyByItsListeners(t *testing.T) {
	underBubblewrap(t, func(m *machine) {
		host, err := net.Listen("tcp", "127.0.0.1:0")
		must(m.T, err)
		defer host.Close()
		go answer(host, "host")
		m.allows(m.fetch(host.Addr()) + " | grep -x host")

		network := m.openNetwork(0, 5432, 80)
		m.refuses(m.fetch(host.Addr()))
		for i, address := range []any{network.Listeners[0].Addr(), "127.0.0.1:5432", "localhost:80"} {
			go answer(network.Listeners[i], fmt.Sprint("listener", i))
			m.allows(fmt.Sprint(m.fetch(address), " | grep -x listener", i))
		}
		m.allows(`test "$(grep -c : /proc/net/dev)" = "$(grep -cE '^ *(lo|sit0|tunl0|ip6tnl0):' /proc/net/dev)"`,
			`grep -x 'CapEff:.0*' /proc/self/status`)
		m.refuses(`ls -l /proc/[0-9]*/fd/ | grep -E '(net|user):\['`)
	})
}

func TestANetworkFailsClosed(t *testing.T) {
	underBubblewrap(t, func(m *machine) {
		run := func(box Box) error {
			_, err := box.Run(m.Context(), m.spec, proc.Command{Argv: []string{"touch", "ran"}})
			return err
		}
		network, weaker := m.openNetwork(), Box{Level: contract.Landlock, Self: m.box.Self}
		if _, err := weaker.OpenNetwork(m.Context()); !errors.Is(err, errors.ErrUnsupported) {
			m.Errorf("opened at a weaker level: %v", err)
		}
		if err := run(weaker); !errors.Is(err, errors.ErrUnsupported) {
			m.Errorf("entered at a weaker level: %v", err)
		}
		must(m.T, network.Close())
		if err := run(m.box); !errors.Is(err, os.ErrClosed) || exists(m.path("data/work/ran")) {
			m.Errorf("entered when closed: %v", err)
		}
		if _, err := m.box.OpenNetwork(m.Context(), 8080, 8080); !strings.Contains(fmt.Sprint(err), "8080: bind") {
			m.Errorf("one port twice: %v", err)
		}
		m.Setenv("PATH", filepath.Dir(m.write("bin/other", "")))
		if _, err := m.box.OpenNetwork(m.Context()); !strings.Contains(fmt.Sprint(err), "util-linux") {
			m.Errorf("without nsenter: %v", err)
		}
	})
}

func TestAProxyTakesThePlaceOfTheUsers(t *testing.T) {
	underBubblewrap(t, func(m *machine) {
		m.write("user/.npmrc", "https-proxy=http://theirs.example:1\nfund=false\n")
		m.write("user/.gradle/gradle.properties", "systemProp.https.proxyHost=theirs.example\n")
		m.spec.Environ = append(m.spec.Environ, "PATH="+os.Getenv("PATH"), "GOPROXY=off",
			"https_proxy=http://u:p@theirs.example:1", "NO_PROXY=theirs.example", "FTP_PROXY=http://theirs.example:1")
		m.spec.Pass = append(m.spec.Pass, "FTP_PROXY")
		m.spec.Proxy = "http://127.0.0.1:3128"
		m.write("data/work/.npmrc", "https-proxy=http://project.example:1\n")
		script := `test $HTTP_PROXY,$https_proxy,$ALL_PROXY = http://127.0.0.1:3128,$HTTPS_PROXY,$all_proxy
			test $no_proxy = localhost,127.0.0.1,::1; test $NO_PROXY = $no_proxy; test $GOPROXY = off
			echo "$JAVA_TOOL_OPTIONS" | grep -e -Dhttps.proxyPort=3128
			test -z "$(env | grep theirs; grep -rs theirs ~/.npmrc ~/.gradle)"`
		if _, err := exec.LookPath("npm"); err == nil {
			m.allows(`npm config get https-proxy | grep 127.0.0.1:3128`)
		}
		m.allows(script)
		m.withShell()
		m.allows(script, "$SH -ec "+quote(script+"; grep fund ~/.npmrc"))
	})
}
