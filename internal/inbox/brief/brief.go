// Package brief words an action for whoever must decide on it. The terminal and
// the inbox both show a [Brief], so that they cannot come to say different things.
package brief

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// A Brief is all that an approver should know of an action. Its text is as
// others wrote it: whatever shows it must pass it through package visible, and
// its arguments through [visible.Exact].
type Brief struct {
	Action            attest.ID
	Title, Gist       string
	Tool, Actor, Work string
	Proposed, Expires format.Time
	State             string
	Situation         string // the state, as a sentence
	Voided            bool   // a revocation has since made its packet invalid
	Open              bool   // it can still be decided on

	Marks       []Note // what makes this no ordinary decision
	Question    string
	Consequence string
	Class       string
	Target      string
	Terms       []Fact

	Needs     string // whose approvals admit it
	Decisions []api.Decision
	Awaited   []string // who may yet sign

	// Releasers have signed that the write will never land, and Release says how far that has come.
	Releasers []rules.Releaser
	Release   string
	Landed    bool // it took effect although it was released

	// Withheld says that Arguments holds only the action's fields.
	Withheld  bool
	Pruned    bool // that is because the ledger no longer keeps them
	Arguments []Argument
	Diff      []File // what a merge changes
	History   []File // its commits, each followed by what it holds and the result does not

	Alternatives []Note

	obstacle  attest.Reason
	binding   attest.ID
	threshold int64
}

// A Note is a sentence with a name.
type Note struct{ Name, Text string }

// A Fact is a label with one or more lines.
type Fact struct {
	Label string
	Lines []string
}

// Of describes an action under one of its bindings, which is nil if it has none.
func Of(r *client.Review, binding *signed.Binding) *Brief {
	a, s := r.Action.Body, r.Status
	b := &Brief{
		Action: s.Action, Title: a.Tool, Gist: gist(a.Fields), Tool: a.Tool, Actor: r.Action.By.Principal, Work: a.Work, Proposed: a.Time, Expires: r.Action.By.NotAfter,
		State: cmp.Or(s.Condition, s.State), Situation: Situation(r), Open: s.State == api.Waiting || s.State == api.Ready,
		Decisions: s.Decisions, Withheld: r.Arguments == nil, Pruned: s.Pruned,
	}
	if s.State == api.Waiting {
		b.Awaited, b.obstacle = s.Approvers, attest.ReasonOf(s.Obstacle)
	}
	var tool format.Tool
	if binding != nil {
		tool, b.binding = binding.Body.Tools[a.Tool], binding.ID()
		b.describeTool(tool, a.Fields)
		b.describeOutcome(binding.Body)
		b.describeBinding(binding.Body)
	}
	b.describeAllowances(s.Allowances)
	b.describeBreakGlass(r)
	b.describeRelease(s)
	b.describeRequest(r)
	if b.Withheld {
		for _, name := range slices.Sorted(maps.Keys(a.Fields)) {
			b.Arguments = append(b.Arguments, textArgument(name, a.Fields[name]))
		}
	} else {
		var diff *string
		b.Arguments, diff = arguments(r.Arguments, tool.Merges())
		if diff != nil {
			b.describeMerge(*diff)
		}
	}
	if b.hasHidden() {
		b.mark("Hidden characters", "The arguments hold characters that would be invisible or would reorder text. Each is spelled out by its number.")
	}
	return b
}

func (b *Brief) mark(name, text string) { b.Marks = append(b.Marks, Note{name, text}) }

func (b *Brief) term(label string, lines ...string) {
	lines = slices.DeleteFunc(lines, func(s string) bool { return s == "" })
	if len(lines) > 0 {
		b.Terms = append(b.Terms, Fact{label, lines})
	}
}

var consequences = map[string]string{
	format.ClassRead:          "Reads, and changes nothing.",
	format.ClassWriteInternal: "Changes internal state.",
	format.ClassWriteSource:   "Changes source files.",
	format.ClassAuthority:     "Changes who may do what.",
	format.ClassOutward:       "Reaches people or systems outside.",
	format.ClassIrreversible:  "Cannot be undone.",
}

func (b *Brief) describeTool(t format.Tool, fields map[string]string) {
	b.Class, b.Consequence = t.Class, cmp.Or(t.Consequence, consequences[t.Class])
	if set := describeSet(fields[format.FilesField]); t.Files {
		b.term("Files", set+": artifacts has each one's name, size and digest")
	}
	switch {
	case t.Merges():
		b.Title, b.Target = fmt.Sprintf("Merge %s into %s", fields["head"], fields["base"]), fields["repo"]
		b.Gist = b.Target
	case b.Tool == format.AdvanceTool:
		b.Title, b.Target = fmt.Sprintf("Move %s from %s to %s", b.Work, fields["from"], fields["to"]), "the work item "+b.Work
	case t.Gateway == "":
		b.Target = "the actor's own host"
	default:
		b.Target = declaredTarget(t.Target)
	}
}

// declaredTarget returns the request or command as the policy spells it, with
// its placeholders left for the arguments to explain.
func declaredTarget(t format.Target) string {
	var spec struct {
		Connector string `json:"connector"`
		Write     struct {
			Method string   `json:"method"`
			URL    string   `json:"url"`
			Argv   []string `json:"argv"`
		} `json:"write"`
	}
	_ = json.Unmarshal(t.Spec, &spec) // a spec of another form leaves the kind to say what it is
	return cmp.Or(strings.TrimSpace(strings.Join(append(spec.Write.Argv, spec.Write.Method, spec.Write.URL), " ")), strings.TrimSpace(t.Kind+" "+spec.Connector))
}

func (b *Brief) describeBinding(p *format.Binding) {
	b.Question, b.Needs, b.threshold = p.Gate.Question, needs(p.Gate), p.Gate.Threshold
	if p.BreakGlass {
		b.mark(breakGlass, "This binding is for emergencies. It goes around the ordinary gate, and the packet will say so.")
	}
	if p.Enforcement == format.Shadow {
		b.mark("Shadow", "This binding is not enforced. The action can run whatever you decide, and your decision is only recorded.")
	}
	if len(p.Combination) > 0 {
		b.mark("Rule of Two", fmt.Sprintf("Under %s, this actor reads untrusted input, reaches sensitive data and changes state. Your approval says that you know.", strings.Join(p.Combination, ", ")))
	}
	b.term("Binding", fmt.Sprintf("%s version %s, owned by %s", p.Name, p.Version, p.Owner))
	limits := match.Describe(p.Match)
	if p.MaxEffects > 0 {
		limits = append(limits, "at most "+english.Count(p.MaxEffects, "effect")+" for this work")
	}
	for _, l := range p.Limits {
		limits = append(limits, l.String())
	}
	if p.MaxDuration > 0 {
		limits = append(limits, "a decision lasts at most "+Span(time.Duration(p.MaxDuration)*time.Second))
	}
	b.term("Limits", limits...)
	var required []string
	for _, r := range p.Evidence {
		required = append(required, fmt.Sprintf("%s, about %s, from %s", r.Name, r.Field, r.Signer))
	}
	b.term("Requires", required...)
	if !b.Open {
		return
	}
	b.Alternatives = []Note{{format.Refuse, "ends the action, and stands against the same thing asked again"}, {format.Hold, "keeps it waiting until you decide again"}}
	if p.Gate.Escalation != "" {
		b.Alternatives = append(b.Alternatives, Note{format.Escalate, "passes it to " + p.Gate.Escalation})
	}
	b.Alternatives = append(b.Alternatives, Note{"narrower", "approve for less time, or refuse and say what to propose instead"})
}

func (b *Brief) describeAllowances(all []api.Allowance) {
	var left []string
	for _, a := range all {
		switch {
		case a.Binding != b.binding:
		case a.Over && !a.Limit.Hard:
			b.mark("Over a limit", "Your approval says that you know: "+a.String()+".")
		default:
			left = append(left, a.String())
		}
	}
	for _, d := range b.Decisions {
		if b.Open && d.Standing.Actor != "" && d.Lapsed != nil && d.Lapsed.Reason == attest.LimitExceeded && len(d.Standing.Limits) > 0 {
			left = append(left, d.Lapsed.Message)
		}
	}
	b.term("Totals", left...)
}

func (b *Brief) describeRequest(r *client.Review) {
	var evidence, advice []string
	for _, e := range r.Status.Evidence {
		signer := e.Signer
		if identity, ok := r.Status.Identities[e.Digest]; ok {
			signer = identity.String()
		}
		evidence = append(evidence, fmt.Sprintf("%s about %s, from %s (%s)", e.PredicateType, e.Subject, signer, e.Digest.Short()))
	}
	for _, a := range r.Status.Advice {
		advice = append(advice, fmt.Sprintf("%s would %s (%s)", a.Owner, a.Verdict, a.Source))
	}
	if voided := r.Status.Voided; voided != nil {
		b.Voided = true
		b.mark("Voided", "Its packet is no longer valid: "+voided.Message+".")
	}
	for _, failure := range r.Status.Failures {
		b.mark("Failed", "Required evidence failed: "+failure+".")
	}
	for _, o := range r.Status.Objections {
		b.mark("Asked before", fmt.Sprintf("On %s, %s. An approval of yours says that you know.", o.Time, o))
	}
	b.term("Evidence", evidence...)
	b.term("Advice", advice...)
	b.term("Acts for", strings.Join(r.Action.By.ActsFor, ", "))
	b.describeJob(r.Action.By)
}

func needs(g format.Gate) string {
	text := english.Count(g.Threshold, "approval")
	switch g.Mode {
	case format.ModeDoctrine:
		text = "a clause of doctrine"
	case format.ModeDoctrineThenHuman:
		text = "a clause of doctrine, or else " + text
	}
	if len(g.Groups) > 0 {
		text += ", with one from each of " + strings.Join(g.Groups, " and ")
	}
	return text + map[string]string{
		format.PresenceTouch:    ", on a security key or passkey",
		format.PresenceVerified: ", on a security key or passkey with a PIN or biometric",
	}[g.Presence]
}

func (b *Brief) hasHidden() bool {
	hides := func(s string) bool { return visible.Hides(visible.Exact(s)) }
	for _, a := range b.Arguments {
		if hides(a.Name) || slices.ContainsFunc(a.Lines(), hides) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Concat(b.Diff, b.History), func(f File) bool {
		return slices.ContainsFunc(f.Lines, func(l Line) bool { return visible.Hides(l.Text) })
	})
}

// Span words a duration exactly, in the largest unit that divides it.
func Span(d time.Duration) string {
	switch {
	case d > 24*time.Hour && d%(24*time.Hour) == 0:
		return english.Count(int(d/(24*time.Hour)), "day")
	case d%time.Hour == 0:
		return english.Count(int(d/time.Hour), "hour")
	case d%time.Minute == 0:
		return english.Count(int(d/time.Minute), "minute")
	}
	return english.Count(int(d/time.Second), "second")
}
