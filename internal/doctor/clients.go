package doctor

import "remit/internal/connect"

// clients checks each client that is connected to the repository. It only warns, since jobs run without
// clients.
func (e *exam) clients() {
	variables := connect.FindVariables(e.machine, e.source.Root)
	for _, client := range connect.Clients {
		name, report := "client "+string(client), connect.Check(client, e.source, variables, e.machine.Environ())
		for _, problem := range report.Problems {
			e.problem(name, Warn, problem)
		}
		switch {
		case report.Command == "" || len(report.Problems) > 0:
		case report.Guarded:
			e.ok(name, "runs %s, with the guard", report.Command)
		default:
			e.ok(name, "runs %s, without the guard", report.Command)
		}
	}
}
