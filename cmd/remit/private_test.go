package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/tier"
)

func needBubblewrap(t *testing.T) {
	t.Helper()
	t.Parallel()
	if !hasLevel(contract.Bubblewrap) {
		t.Skip("a private network takes bubblewrap")
	}
}

func TestPrivateNetworksShareNoPortAndWaitForNone(t *testing.T) {
	needBubblewrap(t)
	// The machine has a server of its own on the port.
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	address := stranger.Listener.Addr().String()
	const serve = `use IO::Socket::INET; my $server = IO::Socket::INET->new(LocalAddr => $ARGV[0], Listen => 9) or die;
		while (my $client = $server->accept) { <$client>; print $client "HTTP/1.0 200 OK\r\n\r\n", qx(cat a.txt); shutdown $client, 1; 1 while <$client> }`
	const policy = `checks = ["curl -s %s | grep -v bad"]
		services = [{run = "perl serve.pl %[1]s", ready = "curl -s %[1]s"}]
		network.mode = "private"
		review.rounds = 1`
	w := newWorld(t, map[string]string{".remit.toml": fmt.Sprintf(policy, address), "serve.pl": serve})
	unlock, err := filelock.Lock(t.Context(), layout.Data(w.home()).NetworkLock(w.repo))
	w.check(err)
	defer unlock()

	const builder = `builder() { tool 'curl -s %s | grep one && echo %s >a.txt'; }`
	good, bad := w.start(fmt.Sprintf(builder, address, "good")), w.start(fmt.Sprintf(builder, address, "bad"))
	if j := w.job(job.Ready, "wait", good); *j.Network != contract.PrivateNetwork {
		t.Errorf("its network was %s", *j.Network)
	}
	if j := w.job(job.Blocked, "wait", bad); *j.Reason != job.RoundCap || j.Checks[0].FailsOnBase {
		t.Errorf("the bad job is %s, with %+v", *j.Reason, j.Checks)
	}
}

func TestAPrivateNetworkNamesWhatItRefuses(t *testing.T) {
	needBubblewrap(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	port := strings.TrimPrefix(server.URL, "http://127.0.0.1:")
	w := newWorld(t, nil)
	// try runs a job whose setup is curl with some arguments.
	try := func(want job.State, policy, curl string) api.Job {
		t.Helper()
		w.check(writeFiles(w.repo, map[string]string{".remit.toml": fmt.Sprintf("%s\nsetup.commands = ['curl -sSf %s']\nnetwork.mode = 'private'", policy, curl)}))
		return w.job(want, "run", fakeTask(`builder() { echo two >a.txt; }`))
	}
	throughProxy := `--noproxy "" -p localhost:` + port

	j := try(job.Failed, "", throughProxy)
	w.check(matches(*j.Hint, `~write allow = \["\*", "localhost"\]; then remit mission amend \S+ --reload`))
	w.check(matches(fmt.Sprint(j.Hosts, j.WarningCodes()), `~^\{\[\] \[localhost\]\} .*host_refused`))
	j = try(job.Ready, `network.allow = ["localhost"]`, throughProxy)
	w.check(matches(fmt.Sprint(j.Hosts, j.Admission.Access.Reach), `~^\{\[localhost\] \[\]\} \[shell\]$`))
	w.job(job.Declined, "run", "--needs", "network", "Fetch something.")

	j = try(job.Failed, "", server.URL)
	w.check(matches(*j.Hint, "~`ports = \\["+port+"\\]`"))
	w.configure(fmt.Sprintf("[profiles.db]\nrepos = [%q]\nports = [%s]", w.repo, port))
	try(job.Ready, `profile = "db"`, server.URL)

	// Another level says what it cannot do.
	w.configure(sandboxSetting(contract.Unconfined))
	if j = try(job.Ready, "network.allow = []", server.URL); *j.Network != contract.OpenNetwork ||
		!slices.Contains(j.WarningCodes(), job.WarnNetworkOpen) || !slices.Contains(j.Admission.Access.Reach, contract.NeedNetwork) {
		t.Errorf("without a sandbox its network was %s, with %v and %v", *j.Network, j.Warnings, j.Admission.Access.Reach)
	}
	w.check(matches(w.run("remit", "doctor").stdout, `~network +open, since`))
}

func TestPackageClientsWorkInAPrivateNetwork(t *testing.T) {
	tier.OnlyInGate(t)
	needBubblewrap(t)
	w := newWorld(t, map[string]string{
		".remit.toml":  "setup.commands = ['npm ci --ignore-scripts --no-audit', 'go mod download github.com/google/uuid']\nnetwork.mode = 'private'\n" + outsideReview,
		".gitignore":   "node_modules\n",
		"package.json": `{"dependencies": {"is-number": "7.0.0"}}`,
		"go.mod":       "module m\n\nrequire github.com/google/uuid v1.6.0\n",
	})
	// The clients go where this machine's own do.
	settings, err := exec.Command("sh", "-c", "echo npm_config_registry=$(npm config get registry); go env GOPROXY GOSUMDB").Output()
	w.check(err)
	values := strings.Fields(string(settings))
	w.env = append(w.env, values[0], "GOPROXY="+values[1], "GOSUMDB="+values[2])
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "HTTPS_PROXY", "https_proxy"} {
		w.env = append(w.env, name+"="+os.Getenv(name))
	}
	w.must("npm", "install", "--package-lock-only", "--no-audit")

	j := w.job(job.NeedsReview, "run", "--check", "test -d node_modules/is-number -a -d ~/go/pkg/mod/github.com/google",
		fakeTask(`builder() { echo two >a.txt; }`))
	if len(j.Hosts.Reached) == 0 || len(j.Hosts.Refused) > 0 || j.Verification != evidence.Passed {
		t.Errorf("it has asked for %+v, and its check has %s", j.Hosts, j.Verification)
	}
}
