package sandbox

import (
	"fmt"
	"maps"
	"net/url"
	"strings"

	"remit/internal/lazy"
)

// proxyVariable matches the name of a variable that chooses a proxy, but not GOPROXY, which names a registry.
var proxyVariable = lazy.Regexp(`(?i)(^|_)(https?|ftp|socks|all|no|config|pip|yarn)_(no)?proxy$`)

// useProxy makes vars lead every tool to the proxy at address, and to no other.
func useProxy(vars map[string]string, address string) error {
	proxy, err := url.Parse(address)
	if err != nil || proxy.Scheme != "http" || proxy.Port() == "" {
		return fmt.Errorf("the proxy %q is not of the form http://HOST:PORT", address)
	}
	maps.DeleteFunc(vars, func(name, _ string) bool { return proxyVariable().MatchString(name) })
	for _, name := range []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy",
		// These tools prefer their own settings, which a project may have. Yarn 2 reads nothing else.
		"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
	} {
		vars[name] = address
	}
	// Without these, OpenCode sends its requests for the loopback to the proxy.
	for _, name := range []string{"NO_PROXY", "no_proxy", "npm_config_noproxy"} {
		vars[name] = "localhost,127.0.0.1,::1"
	}
	// Node's fetch obeys the variables only if asked to, and before Node 22.21 not at all.
	vars["NODE_USE_ENV_PROXY"] = "1"
	// Java reads none of them. Of two options with one name, the last counts.
	java := fmt.Sprintf(" -Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s"+
		" -Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]", proxy.Hostname(), proxy.Port())
	vars["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(vars["JAVA_TOOL_OPTIONS"] + java)
	return nil
}

// proxySetting matches a key of a [settingsFile] that chooses a proxy.
var proxySetting = lazy.Regexp(`(?i)proxy(hosts?|port)?$`)
