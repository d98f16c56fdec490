// Package rules is the state that no single packet can show: spent actions,
// budgets, effect keys, refusals and the stages of work.
//
// The authority calls [Step] inside the transaction that appends to the log,
// and an audit replays the log through the same function.
package rules

import (
	"fmt"

	"github.com/go-json-experiment/json"
)

// State maps keys to values. An absent key has the value "", and setting that
// removes it. The keys and values are stored, so they are part of the ledger's format.
type State interface {
	Get(key string) string
	Set(key, value string)
}

// An Event is a leaf of the log, whose statements are authentic and stand:
// [Certified], [Decided], [*Spent], [Sealed] or [Changed].
type Event interface{ apply(State) error }

// Step applies an event, or returns why it is not allowed and changes nothing.
func Step(s State, e Event) error { return e.apply(s) }

func key[S ~string](table string, id S) string { return table + "/" + string(id) }

// load panics on a value that store did not write: to go on as if it were
// absent would admit what it forbids.
func load[T any](s State, key string) (v T) {
	if text := s.Get(key); text != "" {
		if err := json.Unmarshal([]byte(text), &v); err != nil {
			panic(Corrupt{fmt.Errorf("the state under %q: %w", key, err)})
		}
	}
	return v
}

func store(s State, key string, v any) {
	text, _ := json.Marshal(v, json.Deterministic(true)) // its strings came out of JSON
	s.Set(key, string(text))
}

// Corrupt is what [Step] panics with if the state was damaged from outside.
type Corrupt struct{ error }
