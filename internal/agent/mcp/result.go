package mcp

import (
	"bytes"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// decode is [json.Unmarshal], but rounds no number.
func decode(data []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(into)
}

// A result is that of a call, a prompt or a read, as members that are passed on
// as they were written. The SDK's own types would round their numbers, and have
// no resultType that a middleware could set.
type result struct {
	sdk.ResultBase
	ResultType string `json:"resultType,omitempty"`

	Content           []any           `json:"content,omitzero"`
	StructuredContent json.RawMessage `json:"structuredContent,omitempty"`
	IsError           bool            `json:"isError,omitempty"`

	Description string          `json:"description,omitempty"`
	Messages    json.RawMessage `json:"messages,omitempty"`

	Contents json.RawMessage `json:"contents,omitempty"`
	*sdk.Cacheable

	InputRequests sdk.InputRequestMap `json:"inputRequests,omitempty"`
}

// stateless is the first version of the protocol that has no initialize.
const stateless = "2026-07-28"
