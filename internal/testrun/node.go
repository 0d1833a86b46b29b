package testrun

import "remit/internal/suite"

// node learns the results of node:test, jest, vitest and mocha.
type node struct{ Request }

func openNode(req Request) (source, error) { return &node{req}, nil }

func (n *node) amend(map[string]string) {}
func (n *node) hear(string)             {}
func (n *node) report() suite.Report    { return nil }
