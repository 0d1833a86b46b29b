package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// A Request is what the model is told before one step.
type Request struct {
	Session       string
	System        string   // all system messages
	Prompt        string   // the latest user message
	Tools         []string // the names of the tools on offer
	Results       []string // the tool results since Prompt, oldest first
	Authorization string   // the header's value
}

func readRequest(r *http.Request) (Request, error) {
	var body struct {
		Messages []struct {
			Role    string
			Content content
		}
		Tools []struct{ Function struct{ Name string } }
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return Request{}, fmt.Errorf("read a chat request: %w", err)
	}
	req := Request{Session: r.Header.Get("X-Session-Id"), Authorization: r.Header.Get("Authorization")}
	for _, tool := range body.Tools {
		req.Tools = append(req.Tools, tool.Function.Name)
	}
	for _, message := range body.Messages {
		switch text := string(message.Content); message.Role {
		case "system":
			req.System += text + "\n"
		case "user":
			req.Prompt, req.Results = text, nil
		case "tool":
			req.Results = append(req.Results, text)
		}
	}
	return req, nil
}

// content is the text of a message, which is sent whole or in parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		*c += content(part.Text)
	}
	return nil
}
