package rules

import (
	"fmt"

	"github.com/go-json-experiment/json"
)

// State maps keys to values. An absent key has the value "", and setting that
// removes it. Exports hold these keys and values, so they are part of the format.
type State interface {
	Get(key string) string
	Set(key, value string)
}

// Map is a [State] in memory.
type Map map[string]string

// Get implements [State].
func (m Map) Get(key string) string { return m[key] }

// Set implements [State].
func (m Map) Set(key, value string) {
	m[key] = value
	if value == "" {
		delete(m, key)
	}
}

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
