package job

import (
	"slices"

	"remit/internal/contract"
	"remit/internal/lists"
)

// Hosts are the hosts that a private network's proxy was asked for.
type Hosts struct {
	Reached []contract.Host `json:"reached,omitempty"`
	Refused []contract.Host `json:"refused,omitempty"`
}

// MaxHosts is how many reached hosts, and how many refused ones, a job remembers.
const MaxHosts = 100

func (e Dialled) apply(j *Job, _ Surroundings) {
	list := &j.Hosts.Refused
	if e.Admitted {
		list = &j.Hosts.Reached
	}
	if len(*list) < MaxHosts && !slices.Contains(*list, e.Host) {
		*list = append(slices.Clip(*list), e.Host)
	}
}

// Network returns the mode that has held for all of j's commands, and is empty while that cannot be told.
func (j *Job) Network() contract.NetworkMode {
	switch {
	case j.Worker.Sandbox == "":
		return ""
	// A turn without a custody ran under the first release, which had no private network.
	case j.Worker.WasOpen, slices.ContainsFunc(j.Turns, func(t Turn) bool { return t.Custody == "" }):
		return contract.OpenNetwork
	}
	return j.Contract.Policy.Network.At(j.Worker.Sandbox)
}

func (j *Job) warnOfNetwork(ws *warnings) {
	network := j.Contract.Policy.Network
	if level := j.Worker.Sandbox; network.Private && level != "" && network.At(level) != contract.PrivateNetwork {
		const open = "the policy asks for a private network, which the sandbox (%s) cannot make, " +
			"so the job has had the machine's; that takes bubblewrap"
		ws.add(WarnNetworkOpen, open, level)
	}
	refused := lists.Filter(j.Hosts.Refused, func(h contract.Host) bool { return !slices.Contains(j.Hosts.Reached, h) })
	if len(refused) > 0 && network.Private {
		ws.add(WarnHostRefused, "its private network has refused %s; if the job needs that, %s, and then %s",
			lists.Brief(lists.Map(refused, func(h contract.Host) string { return string(h) })),
			network.Grant(refused[:min(len(refused), mostGranted)]), j.reloadCommand())
	}
}

// mostGranted bounds the hosts that a warning proposes to allow, so that they fit on one line.
const mostGranted = 10
