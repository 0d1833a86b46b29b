package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const stepCost = 0.01

// fields are the members of a JSON object.
type fields map[string]any

func encode[T fields | turn](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func (t turn) emit(kind, key string, body fields) {
	fmt.Printf("%s\n", encode(fields{"type": kind, "timestamp": time.Now().UnixMilli(), "sessionID": t.Session, key: body}))
}

func (t turn) startStep() {
	t.emit("step_start", "part", fields{"type": "step-start"})
}

func (t turn) finishStep(reason string, cost float64) {
	if strings.HasSuffix(t.Model, "/free") {
		cost = 0
	}
	tokens := fields{"total": 100, "input": 90, "output": 10, "reasoning": 0, "cache": fields{"read": 0, "write": 0}}
	t.emit("step_finish", "part", fields{"type": "step-finish", "reason": reason, "cost": cost, "tokens": tokens})
}

// fail reports an error, and returns the status that OpenCode then exits with.
func (t turn) fail(name string, data fields) error {
	t.emit("error", "error", fields{"name": name, "data": data})
	return exitStatus(1)
}
