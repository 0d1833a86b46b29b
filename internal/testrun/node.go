package testrun

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/suite"
)

//go:embed node.cjs
var nodeShim []byte

// maxNodeRecord bounds a line of the shim's reports.
const maxNodeRecord = 1 << 20

// node collects the results of node:test, jest, vitest and mocha, from a shim that each node process loads.
type node struct {
	Request
	// option is what NODE_OPTIONS needs to load the shim.
	option string
}

// nodeSettings is what the shim reads.
type nodeSettings struct {
	Option string   `json:"option"`
	Focus  []string `json:"focus"`
}

// A nodeRecord is a line of a report. Without a Name it is about the whole file.
type nodeRecord struct {
	// ID, if set, lets a later record replace this one, or withdraw it by having no Outcome.
	ID string `json:"id"`
	// Parent is the ID of the test that this one runs within.
	Parent  string        `json:"parent"`
	File    string        `json:"file"`
	Name    string        `json:"name"`
	Outcome suite.Outcome `json:"outcome"`
}

// nodeEscapes escapes what is special between double quotes: https://nodejs.org/api/cli.html#node_optionsoptions
var nodeEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func openNode(req Request) (source, error) {
	dir := filepath.Join(req.Dir, "node")
	shim := filepath.Join(dir, "shim.cjs")
	settings := nodeSettings{Option: `--require "` + nodeEscapes.Replace(shim) + `"`}
	for _, p := range req.Focus {
		settings.Focus = append(settings.Focus, filepath.Join(req.Inside, string(p)))
	}
	encoded, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	return &node{req, settings.Option}, errors.Join(
		os.Mkdir(dir, 0o700),
		os.WriteFile(shim, nodeShim, 0o600),
		os.WriteFile(filepath.Join(dir, "settings.json"), encoded, 0o600),
	)
}

func (n *node) amend(vars map[string]string) {
	vars["NODE_OPTIONS"] = strings.TrimSpace(vars["NODE_OPTIONS"] + " " + n.option)
}

func (n *node) readLine(string) {}

func (n *node) report() (report suite.Report) {
	for _, r := range reports(n.Dir, "node/*.jsonl") {
		report = append(report, n.results(readNodeRecords(r))...)
	}
	return report
}

// readNodeRecords returns the last form of each record, in the order in which they first came.
func readNodeRecords(r io.Reader) (records []nodeRecord) {
	at := map[string]int{}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxNodeRecord)
	for lines.Scan() {
		var record nodeRecord
		if json.Unmarshal(lines.Bytes(), &record) != nil {
			continue
		}
		if i, ok := at[record.ID]; ok && record.ID != "" {
			records[i] = record
			continue
		}
		at[record.ID] = len(records)
		records = append(records, record)
	}
	return records
}

// results returns the results in one report. If a file has two tests of one name, the second becomes "NAME #2".
func (n *node) results(records []nodeRecord) (report suite.Report) {
	names := map[string]string{}
	seen := map[suite.Test]int{}
	for _, record := range records {
		file := n.inTree(record.File)
		if file == "" || !record.isResult() {
			continue
		}
		test := suite.Test{Suite: string(file), Name: record.Name, File: file}
		seen[test]++
		if test.Name == "" && seen[test] > 1 {
			continue
		}
		// The numbered name may be taken too, by a test that its author called so.
		for seen[test] > 1 {
			test.Name = fmt.Sprintf("%s #%d", test.Name, seen[test])
			seen[test]++
		}
		test.Parent = names[record.Parent]
		if record.ID != "" {
			names[record.ID] = test.Name
		}
		report = append(report, suite.Result{Test: test, Outcome: record.Outcome})
	}
	return report
}

func (r nodeRecord) isResult() bool {
	return r.Outcome == suite.Failed || r.Name != "" && (r.Outcome == suite.Passed || r.Outcome == suite.Skipped)
}
