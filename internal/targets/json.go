package targets

import (
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Decode reads a declaration or arguments into a struct, and refuses members
// that it has no place for. What says which of the two it is, for messages.
func Decode(what string, data []byte, v any) error {
	if len(data) == 0 {
		return nil
	}
	err := json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	e, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case !ok || e.JSONPointer == "":
		return attest.BadInput.Errorf("%s: %v", what, err)
	case errors.Is(err, json.ErrUnknownName):
		return attest.BadInput.Errorf("%s: %q is unknown", what, e.JSONPointer[1:])
	}
	return attest.BadInput.Errorf("%s: %q has the wrong type; if it is meant as text, put it in quotes", what, e.JSONPointer[1:])
}

// Encode returns v as an action's arguments.
func Encode(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return format.CanonicalArguments(data)
}
