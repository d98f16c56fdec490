package rules

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// A tool or a binding that a policy renames keeps its effect keys and budgets.
// A name that was once listed as former stays so, whatever later policies say.

func noteNames(s State, b *format.Binding) {
	inherit(s, "binding", b.Name, b.Formerly)
	for _, name := range slices.Sorted(maps.Keys(b.Tools)) {
		inherit(s, "tool", name, b.Tools[name].Formerly)
	}
}

// A Lineage gives a name together with every one that came before it.
type Lineage struct{ state State }

// LineageOf returns the names as they stand once these bindings are published, in this order.
func LineageOf(bindings []*format.Binding) Lineage {
	state := Map{}
	for _, b := range bindings {
		noteNames(state, b)
	}
	return Lineage{state}
}

// Tool returns the names whose effect keys a tool shares.
func (l Lineage) Tool(name string) []string { return namesOf(l.state, "tool", name) }

// Binding returns the names whose budgets a binding goes on spending.
func (l Lineage) Binding(name string) []string { return namesOf(l.state, "binding", name) }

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
