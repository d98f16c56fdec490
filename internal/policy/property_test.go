package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/policy/doctrine"
)

// A setting is one part of a binding, with the values that it can take. Where
// they are ordered, each is narrower than the one before.
type setting struct {
	name    string
	values  []string
	ordered bool
}

var settings = []setting{
	{"TOOLS", []string{"[pay, tip]", "[pay]"}, true},
	{"PROFILES", []string{"[p, q]", "[p]"}, true},
	{"TO", []string{`"**"`, "a/**|b", "a/*", "[a/x]"}, true},
	{"MAX", []string{"100", "10.5", "1"}, true},
	{"THRESHOLD", []string{"2", "3"}, true},
	{"ENFORCEMENT", []string{"shadow", "enforced", "off"}, true},
	{"QUALIFICATION", []string{"null", "sre"}, true},
	{"GROUPS", []string{"[]", "[g]", "[g, g]", "[g, h]", "[h]"}, false},
	{"MODE", []string{"doctrine-then-human", "accountable-human", "doctrine"}, false},
	{"KEY", []string{"none", "admits", "refuses", "both", "fails"}, false},
}

const world = `
profiles: [{id: p, allowed_tools: [pay, tip]}, {id: q, allowed_tools: [pay, tip]}]
tools:
  - &tool {id: pay, class: write-internal, allowed_profiles: [p, q], fields: {to: /to, amount: /amount}}
  - {<<: *tool, id: tip}
scopes:
  - id: default
    classes: write-internal
    doctrine:
      - {id: fails, gates: fails, verdict: admit, when: 'fields.absent == ""'}
      - {id: big, gates: [refuses, both], hard: true, verdict: refuse, when: 'fields.amount == "50"'}
      - {id: pay, gates: [admits, both, fails], verdict: admit, when: 'tool == "pay"'}
`

const bindingTemplate = `---
gatedPermission:
  id: NAME
  version: 1
  capabilities: TOOLS
  profiles: PROFILES
  subject: {to: TO, amount: {max: MAX}}
  gate: {key: KEY, mode: MODE, threshold: THRESHOLD, groups: GROUPS}
  preconditions: {qualification: QUALIFICATION}
  enforcement: ENFORCEMENT
`

// A design gives each binding the index of its value for each setting.
type design map[string][]int

func drawDesign(t *rapid.T) design {
	d := design{}
	for _, name := range []string{"one", "two"}[:rapid.IntRange(1, 2).Draw(t, "bindings")] {
		for _, s := range settings {
			d[name] = append(d[name], rapid.IntRange(0, len(s.values)-1).Draw(t, s.name))
		}
	}
	return d
}

func (d design) with(setting, value int) design {
	next := maps.Clone(d)
	next["one"] = slices.Clone(d["one"])
	next["one"][setting] = value
	return next
}

// bindings skips the checks, since most designs leave some gate key unused.
func (d design) bindings() []*format.Binding {
	text := world
	for name, choices := range d {
		pairs := []string{"NAME", name}
		for i, s := range settings {
			pairs = append(pairs, s.name, s.values[choices[i]])
		}
		text += strings.NewReplacer(pairs...).Replace(bindingTemplate)
	}
	return parse(text).build(nil).bindings()
}

// admitted tries every call of a small world, before every panel, by the rules
// that the authority applies.
func admitted(bindings []*format.Binding) (calls []string) {
	for _, actor := range []*format.Certificate{{Profile: "p"}, {Profile: "q", Qualifications: []string{"sre"}}, {Profile: "p", Qualifications: []string{"sre"}}} {
		for _, call := range []string{"pay a/x 1", "pay a/y 10", "pay a/x/z 1", "pay b 50", "pay c 1", "pay a/x 50", "tip a/x 1", "tip a/y 10", "tip a/x 50"} {
			words := strings.Fields(call)
			action := &format.Action{Tool: words[0], Fields: map[string]string{"to": words[1], "amount": words[2]}}
			governing := inForce(bindings, format.Attach{Shape: format.DefaultShape, Stage: format.Default}, action.Tool)
			covering := slices.DeleteFunc(governing, func(b *format.Binding) bool { return gates.Covers(b, actor, action) != nil })
			if slices.ContainsFunc(covering, func(b *format.Binding) bool { return vetoes(b, action) }) {
				continue
			}
			for _, panel := range []string{"", "g", "gg", "gh", "hh", "xx", "gx", "ggg", "ggh", "ghh", "xxx"} {
				if slices.ContainsFunc(covering, func(b *format.Binding) bool { return b.Enforcement == format.Shadow || admits(b, actor, action, panel) }) {
					calls = append(calls, actor.Profile+join(actor.Qualifications)+" "+call+" "+panel)
				}
			}
		}
	}
	return calls
}

// vetoes reports whether a binding's doctrine keeps every other from admitting.
func vetoes(b *format.Binding, a *format.Action) bool {
	in := doctrine.Input{Tool: a.Tool, Fields: a.Fields}
	_, unsure := doctrine.Decide(slices.DeleteFunc(slices.Clone(b.Gate.Doctrine), func(k format.Clause) bool { return !k.Hard }), in)
	clause, _ := doctrine.Decide(b.Gate.Doctrine, in)
	return b.Enforcement == format.Enforced && (unsure != nil || clause != nil && objects(*clause))
}

// admits reports whether a gate opens, given a person for the group of each
// letter in panel.
func admits(b *format.Binding, actor *format.Certificate, a *format.Action, panel string) bool {
	clause, err := doctrine.Decide(b.Gate.Doctrine, doctrine.Input{Tool: a.Tool, Fields: a.Fields})
	if err != nil || clause != nil && clause.Verdict != format.Admit {
		return false
	}
	var approvers []*format.Certificate
	if clause != nil {
		approvers = append(approvers, &format.Certificate{})
	}
	for i, group := range strings.Split(panel, "") {
		person := &format.Certificate{
			Role: format.RoleApprover, Human: true, Owners: []string{format.Default},
			Principal: panel[:i+1], Key: format.Key{Public: []byte{byte(i)}}, Groups: []string{group},
		}
		if gates.Eligible(b, person, actor) == nil {
			approvers = append(approvers, person)
		}
	}
	return gates.Quorum(b, a.Tool, approvers) == nil
}

func TestNarrowingNeverAdmitsMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := design{"one": drawDesign(t)["one"]}
		next := d
		for i, s := range settings {
			if s.ordered {
				next = next.with(i, rapid.IntRange(d["one"][i], len(s.values)-1).Draw(t, "narrower "+s.name))
			}
		}
		before, after := d.bindings(), next.bindings()
		if gained := minus(admitted(after), admitted(before)); len(gained) > 0 {
			t.Fatalf("newly admitted: %q", gained)
		}
		if diff := Plan(before, after); diff.Effect() == Widens {
			t.Fatalf("%s", diff)
		}
	})
}

func TestWhatDiffCallsNarrowingAdmitsNothingNew(t *testing.T) {
	lessAdmitted := 0
	rapid.Check(t, func(t *rapid.T) {
		d := drawDesign(t)
		before := d.bindings()
		was := admitted(before)
		try := func(after []*format.Binding) {
			diff := Plan(before, after)
			if diff.Effect() == Widens {
				return
			}
			now := admitted(after)
			if gained := minus(now, was); len(gained) > 0 || diff.Effect() != Narrows && len(now) != len(was) {
				t.Fatalf("%s\nnewly admitted: %q", diff, gained)
			}
			lessAdmitted += cmp.Compare(len(was), len(now))
		}
		try(before[1:])
		for i, s := range settings {
			try(d.with(i, rapid.IntRange(0, len(s.values)-1).Draw(t, "other "+s.name)).bindings())
		}
	})
	if lessAdmitted == 0 {
		t.Error("no change narrowed anything, so nothing was tested")
	}
}

// These are rare enough among random designs to be named.
func TestTakingAwayCanWiden(t *testing.T) {
	const most, enforcement, groups, key = 3, 5, 7, 9
	enforced := design{"one": make([]int, len(settings))}.with(enforcement, 1)
	shadowed := design{"one": enforced["one"], "two": make([]int, len(settings))}
	displaced := design{"one": make([]int, len(settings)), "two": enforced.with(groups, 1)["one"]}
	guarded := design{"one": enforced.with(key, 2)["one"], "two": enforced["one"]}
	for name, c := range map[string][2]design{
		"a constraint stops covering a call":     {guarded, guarded.with(most, 2)},
		"a displaced binding is enforced":        {displaced, displaced.with(enforcement, 1)},
		"a group brings people for a spare seat": {enforced.with(groups, 1), enforced.with(groups, 3)},
		"a shadow binding takes over":            {shadowed, shadowed.with(enforcement, 2)},
		"a clause that failed is dropped":        {enforced.with(key, 4), enforced.with(key, 0)},
	} {
		before, after := c[0].bindings(), c[1].bindings()
		if diff := Plan(before, after); len(minus(admitted(after), admitted(before))) == 0 || diff.Effect() != Widens {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestImpliesIsSound(t *testing.T) {
	values := []string{"", "-1", "0", "5", "5.5", "10"}
	for i := 0; len(values[i]) < 4 && i < 200; i++ {
		if strings.Trim(values[i], "ab/") == "" {
			values = append(values, values[i]+"a", values[i]+"b", values[i]+"/")
		}
	}
	limit := rapid.SampledFrom([]string{"", "", "", "", "0", "5", "10"})
	rules := rapid.Custom(func(t *rapid.T) format.Rule {
		return format.Rule{
			Pattern: strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"*", "**", "/", "a", "b", "|"}), 0, 4).Draw(t, "pattern"), ""),
			Equals:  rapid.OneOf(rapid.Just[[]string](nil), rapid.SliceOfN(rapid.SampledFrom(values), 0, 2)).Draw(t, "equals"),
			Min:     limit.Draw(t, "min"),
			Max:     limit.Draw(t, "max"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		drawn := rapid.SliceOfN(rules, 20, 20).Draw(t, "rules")
		for _, inner := range drawn {
			for _, outer := range drawn {
				escapes := func(v string) bool { return match.Holds(inner, v) && !match.Holds(outer, v) }
				if implies(inner, outer) && slices.ContainsFunc(values, escapes) {
					t.Fatalf("%+v does not imply %+v", inner, outer)
				}
			}
		}
	})
}
