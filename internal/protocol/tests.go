package protocol

import (
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
)

// A File is a file that a prompt quotes.
type File struct {
	Path change.Path
	Text string
}

// Tests is what a prompt may say about a job's tests.
type Tests struct {
	AlteredTests []change.Path
	OldTests     []evidence.CheckResult
}

func testsOf(j *job.Job) Tests {
	e := j.Evidence()
	return Tests{AlteredTests: e.AlteredTests(), OldTests: e.Results(evidence.OldTests)}
}
