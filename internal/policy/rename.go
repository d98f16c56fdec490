package policy

import (
	"fmt"
	"slices"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

// A Past is what a ledger holds under names that a policy could change.
type Past struct {
	Published    []*format.Binding // every binding that ever was, oldest first
	UsedTools    []string          // that have taken an effect key
	UsedBindings []string          // that have had an effect
}

// A loss is what a change would make the ledger forget of one name.
type loss struct{ name, what, remedy string }

// Keep refuses the changes that would free effect keys or refill a budget,
// except for the names that are to start afresh.
func (d *Diff) Keep(past Past, afresh []string) {
	r := renaming{
		Past:   past,
		Diff:   d,
		before: rules.LineageOf(past.Published),
		after:  rules.LineageOf(slices.Concat(past.Published, d.Publish)),
	}
	for _, l := range slices.Concat(r.renamedTools(), r.changedKeys(), r.renamedBindings()) {
		if slices.Contains(afresh, l.name) {
			d.Afresh = append(d.Afresh, visible.Line(l.what))
			continue
		}
		d.Refused = append(d.Refused, visible.Line(fmt.Sprintf("%s: %s, or pass --afresh %s to give that up", l.what, l.remedy, l.name)))
	}
}

// A renaming is a change of policy, seen against the ledger's past.
type renaming struct {
	Past
	*Diff
	before, after rules.Lineage
}

func (r renaming) holdsKeys(tool string) bool {
	return len(intersect(r.before.Tool(tool), r.UsedTools)) > 0
}

// toolsOf returns the last definition of each tool.
func toolsOf(bindings []*format.Binding) map[string]format.Tool {
	tools := map[string]format.Tool{}
	for _, b := range bindings {
		for id, t := range b.Tools {
			tools[id] = t
		}
	}
	return tools
}

// handedOn reports whether a name is out of use and another took it over
// earlier, which then answers for all that it holds.
func handedOn[T any](name string, last, now map[string]T, names func(string) []string) bool {
	if _, inUse := now[name]; inUse {
		return false
	}
	for heir := range last {
		// Of names that have each taken over the other, the one in use is the heir.
		if _, inUse := now[heir]; slices.Contains(names(heir), name) && (inUse || !slices.Contains(names(name), heir)) {
			return true
		}
	}
	return false
}

// successors returns the entries of next that may be an entry of another name
// renamed, or nil if one of next carries that name on. Little likeness is needed
// when one name goes as the other comes. A rename can also be spread over two
// changes, and then it takes a close one.
func successors[T any](name string, old T, now, next map[string]T, names func(string) []string, alike, twins func(a, b T) bool) (found []string) {
	_, goes := now[name]
	for _, id := range sortedKeys(next) {
		if slices.Contains(names(id), name) {
			return nil
		}
		_, stays := now[id]
		if goes && !stays && alike(old, next[id]) || (goes || !stays) && twins(old, next[id]) {
			found = append(found, id)
		}
	}
	return found
}

func (r renaming) renamedTools() (losses []loss) {
	last, now, next := toolsOf(r.Published), toolsOf(r.current), toolsOf(r.next)
	for _, name := range sortedKeys(last) {
		// A merge's key names the branch and its commit, whatever the tool is called.
		if !r.holdsKeys(name) || last[name].Merges() || handedOn(name, last, now, r.before.Tool) {
			continue
		}
		if found := successors(name, last[name], now, next, r.after.Tool, alikeTools, twinTools); found != nil {
			losses = append(losses, loss{
				name,
				fmt.Sprintf("the tool %s holds effect keys, which %s would not inherit", name, join(found)),
				fmt.Sprintf("if it is renamed, add `formerly: [%s]` to the new tool", name),
			})
		}
	}
	return losses
}

func alikeTools(a, b format.Tool) bool {
	return a.Target.Kind == b.Target.Kind || len(intersect(a.EffectKey, b.EffectKey)) > 0
}

func twinTools(a, b format.Tool) bool {
	sameFields := slices.Equal(sortedKeys(a.Fields), sortedKeys(b.Fields))
	return gates.SameWrite(a, b) || a.Target.Kind == b.Target.Kind && sameFields && slices.Equal(a.EffectKey, b.EffectKey)
}

// changedKeys finds the tools that go on under a key which their past effects do not have.
func (r renaming) changedKeys() (losses []loss) {
	last, next := toolsOf(r.Published), toolsOf(r.next)
	for _, id := range sortedKeys(next) {
		for _, name := range union([]string{id}, minus(next[id].Formerly, r.before.Tool(id))) {
			if old := last[name]; r.holdsKeys(name) && !keepsKey(old, next[id]) {
				losses = append(losses, loss{
					name,
					fmt.Sprintf("the tool %s holds effect keys by [%s], which would not stop %s by [%s]", name, join(old.EffectKey), id, join(next[id].EffectKey)),
					"keep those fields in effect_key, in that order",
				})
			}
		}
	}
	return losses
}

// keepsKey reports whether b's effect key has a's values in a's order. A field
// may have been renamed, but not exchanged for another.
func keepsKey(a, b format.Tool) bool {
	return len(a.EffectKey) == 0 || slices.EqualFunc(a.EffectKey, b.EffectKey, func(x, y string) bool {
		_, stays := b.Fields[x]
		_, existed := a.Fields[y]
		return x == y || !stays && !existed || a.Fields[x].From == b.Fields[y].From
	})
}

func (r renaming) renamedBindings() (losses []loss) {
	last, now, next := byName(r.Published), byName(r.current), byName(r.next)
	for _, name := range sortedKeys(last) {
		if !budgeted(last[name]) || len(intersect(r.before.Binding(name), r.UsedBindings)) == 0 || handedOn(name, last, now, r.before.Binding) {
			continue
		}
		if found := successors(name, last[name], now, next, r.after.Binding, r.alikeBindings, r.twinBindings); found != nil {
			losses = append(losses, loss{
				name,
				fmt.Sprintf("the binding %s has spent from its maxEffects or limits, and %s would count from zero", name, join(found)),
				fmt.Sprintf("if it is renamed, add `formerly: [%s]` to the new binding", name),
			})
		}
	}
	return losses
}

func budgeted(b *format.Binding) bool { return b.MaxEffects > 0 || len(b.Limits) > 0 }

// alikeBindings requires one shape unless there are limits, since a budget is a work item's.
func (r renaming) alikeBindings(a, b *format.Binding) bool {
	return (a.Attach.Shape == b.Attach.Shape || len(a.Limits) > 0) && r.shareTool(a, b, alikeTools)
}

func (r renaming) twinBindings(a, b *format.Binding) bool {
	return a.Attach == b.Attach && budgeted(b) && equal(a.Match, b.Match) && r.shareTool(a, b, twinTools)
}

// shareTool reports whether b admits one of a's tools, or one that resembles it.
func (r renaming) shareTool(a, b *format.Binding, resembles func(a, b format.Tool) bool) bool {
	for name, old := range a.Tools {
		for id, t := range b.Tools {
			if slices.Contains(r.after.Tool(id), name) || resembles(old, t) {
				return true
			}
		}
	}
	return false
}

// formerNames checks the names under the key "formerly" of what is now called id.
func (c *compiler) formerNames(s *source, id string, names []string) []string {
	for _, name := range names {
		if name == id || name != "" && !format.IsName(name) {
			c.fail(s.at("formerly", name), codeValue, "%.60q cannot be an earlier name of %s", name, id).fix("List the ids that it had before, or remove formerly.")
		}
	}
	return union(names)
}
