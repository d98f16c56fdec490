package rules

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// A tool or a binding that a policy renames keeps its effect keys and budgets.
// A name that was once listed as former stays so, whatever later policies say.

func noteNames(s State, b *format.Binding) {
	inherit(s, "binding", b.Name, b.Formerly)
	for name, tool := range b.Tools {
		inherit(s, "tool", name, tool.Formerly)
	}
}

func inherit(s State, table, name string, formerly []string) {
	if len(formerly) == 0 {
		return
	}
	all := namesOf(s, table, name)
	for _, former := range formerly {
		all = append(all, namesOf(s, table, former)...)
	}
	slices.Sort(all)
	store(s, namesKey(table, name), slices.Compact(all))
}

// namesOf returns a name with every one that came before it.
func namesOf(s State, table, name string) []string {
	if all := load[[]string](s, namesKey(table, name)); all != nil {
		return all
	}
	return []string{name}
}

func namesKey(table, name string) string { return key("names", table+"/"+name) }

// The tables that list the tools which have taken an effect key, and the
// bindings which have had an effect.
const (
	UsedTools    = "used/tool/"
	UsedBindings = "used/binding/"
)

func noteUse(s State, table, name string) {
	if s.Get(table+name) == "" {
		s.Set(table+name, "true")
	}
}
