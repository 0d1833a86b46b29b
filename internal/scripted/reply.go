package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// A Reply is the model's answer to one request. The first of Hang, Status,
// Tool and Text that is set decides its kind.
type Reply struct {
	// Hang answers nothing, until the client leaves or the server closes.
	Hang bool
	// Status fails the request, with Text as the message. A client that
	// retries is told to do so at once.
	Status int
	// Tool is called with Arguments, which must encode as a JSON object.
	Tool      string
	Arguments any
	// Text ends the turn.
	Text string
}

// Say ends the turn with text.
func Say(text string) Reply { return Reply{Text: text} }

// Fail answers with an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Bash runs a command.
func Bash(command string) Reply {
	return Reply{Tool: "bash", Arguments: map[string]string{"command": command}}
}

// Read reads a file.
func Read(path string) Reply {
	return Reply{Tool: "read", Arguments: map[string]string{"filePath": path}}
}

// Write creates or replaces a file.
func Write(path, content string) Reply {
	return Reply{Tool: "write", Arguments: map[string]string{"filePath": path, "content": content}}
}

// Edit replaces the one occurrence of before in a file.
func Edit(path, before, after string) Reply {
	return Reply{Tool: "edit", Arguments: map[string]string{"filePath": path, "oldString": before, "newString": after}}
}

// send writes the reply. The serial number makes a tool call's id unique.
func (r Reply) send(w http.ResponseWriter, serial int64) {
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(r.Status)
		fmt.Fprintf(w, `{"error":{"message":%s}}`, encode(r.Text))
		return
	}
	delta, reason := fmt.Sprintf(`{"content":%s}`, encode(r.Text)), "stop"
	if r.Tool != "" {
		delta = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":%s,"arguments":%s}}]}`,
			serial, encode(r.Tool), encode(encode(r.Arguments)))
		reason = "tool_calls"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range []string{
		fmt.Sprintf(`{"choices":[{"delta":%s}]}`, delta),
		fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":%q}],"usage":{"prompt_tokens":1000,"completion_tokens":50}}`, reason),
		"[DONE]",
	} {
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func encode(value any) string {
	data, _ := json.Marshal(value) // the client reports a call without arguments
	return string(data)
}
