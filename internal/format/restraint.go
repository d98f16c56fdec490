package format

import (
	"cmp"
	"fmt"
)

// A Limit bounds the calls of a sliding window: the sum of a field, or their count.
type Limit struct {
	By    string `json:"by,omitempty"` // a field, or [ByActor]: each value has a total of its own
	Count int64  `json:"count,omitzero"`
	Hard  bool   `json:"hard,omitzero"` // no approval takes a call past it
	Max   string `json:"max,omitempty"`
	Per   int64  `json:"per"` // seconds
	Sum   string `json:"sum,omitempty"`
}

// ByActor, as a limit's By, keeps a total for each actor.
const ByActor = "actor"

// ID returns the id by which an approval names the limit.
func (l Limit) ID() ID {
	data, _ := Marshal(l) // its strings came out of JSON or YAML
	return Sum(data)
}

// Most returns the limit as a decimal.
func (l Limit) Most() string {
	if l.Sum == "" {
		return fmt.Sprint(l.Count)
	}
	return l.Max
}

// Window words the limit's length.
func (l Limit) Window() string {
	switch {
	case l.Per > 86400 && l.Per%86400 == 0:
		return fmt.Sprint(l.Per/86400, "d")
	case l.Per%3600 == 0:
		return fmt.Sprint(l.Per/3600, "h")
	case l.Per%60 == 0:
		return fmt.Sprint(l.Per/60, "m")
	}
	return fmt.Sprint(l.Per, "s")
}

// Measure words what the limit adds up.
func (l Limit) Measure() string { return cmp.Or(l.Sum, "calls") }

func (l Limit) String() string {
	text := fmt.Sprintf("%s at most %s in %s", l.Measure(), l.Most(), l.Window())
	if l.By != "" {
		text += " for each " + l.By
	}
	if l.Hard {
		text += " (hard)"
	}
	return text
}

// The kinds of thing that can be suspended.
const (
	SuspendActor   = "actor"
	SuspendTool    = "tool"
	SuspendBinding = "binding"
	SuspendAll     = "everything"
)

// Suspended names what a suspension stops.
type Suspended struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
}

// ID returns the target of the change that suspends it.
func (s Suspended) ID() ID { return SumStrings([]string{s.Kind, s.Name}) }

func (s Suspended) String() string {
	if s.Kind == SuspendAll {
		return s.Kind
	}
	return "the " + s.Kind + " " + s.Name
}
