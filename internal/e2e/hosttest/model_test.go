//go:build hosts

package hosttest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

type object = map[string]any

// A call is what the model asks of its host.
type call struct {
	tool      string // after a slash, if it is in a namespace
	arguments object // or, for a tool that takes free text, that as "input"
}

// A model speaks the APIs of Anthropic, OpenAI and Google, and says what a test tells it to.
type model struct {
	heard chan string // the last message of each request
	calls chan call   // closed to end the turn
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Tools, Messages, Input, Contents []json.RawMessage }
	_ = json.NewDecoder(r.Body).Decode(&request) // any other request has no tools
	var reply func(io.Writer, *call)
	var history []json.RawMessage
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		reply, history = anthropic, request.Messages
	case strings.HasSuffix(path, "/responses"):
		reply, history = openAI, request.Input
	case strings.HasSuffix(path, ":streamGenerateContent"):
		reply, history = google, request.Contents
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if len(request.Tools) == 0 { // such as for the session's title
		reply(w, nil)
		return
	}
	select {
	case m.heard <- lastResult(history):
	case <-r.Context().Done():
		return
	}
	select {
	case c, more := <-m.calls:
		if more {
			reply(w, &c)
		} else {
			reply(w, nil)
		}
	case <-r.Context().Done():
	}
}

// lastResult returns the last message that holds a tool's result, since hosts add reminders after it.
func lastResult(history []json.RawMessage) (last string) {
	for _, message := range history {
		for _, mark := range []string{`"tool_result"`, `_call_output"`, `"functionResponse"`} {
			if strings.Contains(string(message), mark) {
				last = string(message)
			}
		}
	}
	return last
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func send(w io.Writer, kind string, event object) {
	event["type"] = kind
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(event))
}

func anthropic(w io.Writer, c *call) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if c != nil {
		block = object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": c.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(c.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	send(w, "message_start", object{"message": object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}})
	send(w, "content_block_start", object{"index": 0, "content_block": block})
	send(w, "content_block_delta", object{"index": 0, "delta": delta})
	send(w, "content_block_stop", object{"index": 0})
	send(w, "message_delta", object{"delta": object{"stop_reason": stop}, "usage": usage})
	send(w, "message_stop", object{})
}

func openAI(w io.Writer, c *call) {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "Done."}}}
	if c != nil {
		item = object{"type": "function_call", "call_id": rand.Text(), "name": c.tool, "arguments": encode(c.arguments)}
		if text, free := c.arguments["input"]; free {
			item = object{"type": "custom_tool_call", "call_id": rand.Text(), "name": c.tool, "input": text}
		}
		if namespace, name, ok := strings.Cut(c.tool, "/"); ok {
			item["namespace"], item["name"] = namespace, name
		}
	}
	response := object{"id": rand.Text()}
	send(w, "response.created", object{"response": response})
	send(w, "response.output_item.done", object{"item": item})
	send(w, "response.completed", object{"response": response})
}

func google(w io.Writer, c *call) {
	part := object{"text": "Done."}
	if c != nil {
		part = object{"functionCall": object{"name": c.tool, "args": c.arguments}}
	}
	candidate := object{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}
	fmt.Fprintf(w, "data: %s\n\n", encode(object{"candidates": []object{candidate}}))
}
