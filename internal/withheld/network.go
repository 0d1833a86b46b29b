package withheld

import (
	"strconv"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/lazy"
	"remit/internal/lists"
)

var (
	noConnection = lazy.Regexp(`(?i)refused|failed to connect|could ?n.t connect`)
	localPort    = lazy.Regexp(`(?:127\.0\.0\.1|localhost|::1)(?:\D{1,24}port |\]?:|', )(\d{2,5})\b`)
	noName       = lazy.Regexp(`(?i)could not resolve host|ENOTFOUND|EAI_AGAIN|` +
		`failure in name resolution|UnknownHostException|network is unreachable|ENETUNREACH`)
)

// network returns what a private network has kept from the command.
func (f Failure) network() (lacks []Lack) {
	if !f.Network.Private {
		return nil
	}
	if refused := f.Refused[:min(len(f.Refused), maxLacks)]; len(refused) > 0 {
		names := lists.Map(refused, func(h contract.Host) string { return string(h) })
		what := "the host " + lists.Brief(names)
		lacks = append(lacks, Lack{What: what, Note: f.Network.Grant(refused), InPolicy: true})
	}
	if noConnection().MatchString(f.Output) {
		for _, m := range localPort().FindAllStringSubmatch(f.Output, maxLacks) {
			port, err := strconv.ParseUint(m[1], 10, 16)
			isProxy := f.Spec.Proxy == "http://127.0.0.1:"+m[1]
			if err == nil && port > 0 && !isProxy {
				grant := config.Profile{Ports: []int{int(port)}}
				lacks = append(lacks, Lack{What: "port " + m[1] + " of this machine", Grant: grant})
			}
		}
	}
	if len(lacks) == 0 && noName().MatchString(f.Output) {
		const note = `have the program use the proxy in HTTPS_PROXY, or set mode = "open" under [network] in .remit.toml`
		lacks = append(lacks, Lack{What: "a network without a proxy", Note: note, InPolicy: true})
	}
	return lacks
}
