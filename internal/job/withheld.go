package job

import (
	"fmt"

	"remit/internal/evidence"
)

// withGrant puts first in a hint how to grant what a failing check may have lacked.
func (j *Job) withGrant(hint string) string {
	c := j.Evidence()
	deprived := c.Deprived()
	if len(deprived) == 0 {
		return hint
	}
	return fmt.Sprintf("%s. Otherwise, %s", deprived[0].Withheld.Advice(c.Retry()), hint)
}

// setupGrant is withGrant for a failure of the recipe or a service.
func (j *Job) setupGrant(hint string) string {
	if j.Setup.Withheld == (evidence.Withheld{}) {
		return hint
	}
	return fmt.Sprintf("%s. Otherwise, %s", j.Setup.Withheld.Advice(j.retrySetup()), hint)
}

func (j *Job) retrySetup() string { return fmt.Sprint("remit revise ", j.ID) }

func (j *Job) warnOfSetup(ws *warnings) {
	if j.Setup != nil && j.Setup.Withheld != (evidence.Withheld{}) {
		*ws = append(*ws, j.Setup.Withheld.Warning(j.Setup.Name, j.retrySetup()))
	}
}

// equipHint says how to go on when a check's program is missing.
func (j *Job) equipHint() string {
	if c := j.Evidence(); len(c.Deprived()) > 0 {
		return c.Deprived()[0].Withheld.Advice(c.Retry())
	}
	return fmt.Sprintf("install it, then remit revise %s; "+
		"a mistyped command is frozen in the job's mission, so correct it and start a new job in a new mission", j.ID)
}
