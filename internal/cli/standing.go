package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// allowStanding gives approve its second form, which admits a class of calls.
func (a *app) allowStanding(c *cobra.Command, o *decideOptions) {
	var standing bool
	var class client.Class
	c.Example += `
  countersign approve --standing --as alice --match 'base=docs/*' --for 8h --count 20
  countersign approve --standing 3f2a9c --as alice    # this head, once, on whatever base`
	f := c.Flags()
	f.BoolVar(&standing, "standing", false, "admit a class of calls with no further prompt; an ID is then an example of it")
	f.StringVar(&class.Actor, "actor", "", "with --standing, the `name` of the actor, if there are several")
	f.StringVar(&class.Work, "work", "", "with --standing, the work item's `id` (default \"default\")")
	f.StringVar(&class.Tool, "tool", "", "with --standing, only the tool of this `name`")
	f.Var(matchFlag{&class.Match}, "match", "with --standing, "+matchUsage)
	f.Var(shell.Parsed(&class.Count, "number", parseCount), "count", "with --standing, the most calls (default no limit, or 1 with an ID)")

	c.MarkFlagsMutuallyExclusive("standing", "draft")

	oneID, exact := c.Args, c.RunE
	c.Args = func(c *cobra.Command, args []string) error {
		if standing && len(args) == 0 {
			return nil
		}
		return oneID(c, args)
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		switch class.Binding = o.binding; {
		case !standing && slices.ContainsFunc([]string{"actor", "work", "tool", "match", "count"}, f.Changed):
			return errors.New("--actor, --work, --tool, --match and --count are for --standing")
		case !standing:
			return exact(c, args)
		case len(args) > 0 && class.Actor+class.Work+class.Tool != "":
			return errors.New("the action gives the actor, the work and the tool: leave out either those or its id")
		}
		return a.approveStanding(args, class, *o)
	}
}

func (a *app) approveStanding(example []string, class client.Class, o decideOptions) error {
	s, err := a.session(o.who)
	if err != nil {
		return err
	}
	if len(example) > 0 {
		if class, err = a.classLike(s, example[0], class); err != nil {
			return err
		}
	}
	scope, err := s.Scope(a.ctx, class)
	if err != nil {
		return err
	}
	key, err := a.attending(s, o.who, scope.Binding.Body)
	if err != nil {
		return err
	}
	decision, err := scope.Decision(key.Certificate, o.Terms)
	if err != nil {
		return err
	}
	// The decision ends with the certificate that it names, whatever it says itself.
	until := min(decision.NotAfter, key.NotAfter)
	a.Say("%s", describeScope(scope, until))
	if !o.yes {
		if err := a.confirm("Admit all of this as " + key.Principal + "?"); err != nil {
			return err
		}
	}
	if isFIDO(key.Certificate) {
		a.Say("Touch your security key.")
	}
	id, err := s.Submit(a.ctx, decision, key)
	if err != nil {
		return err
	}
	a.Say("Signed. `countersign work show %s` lists it, and `countersign revoke %s --reason withdrawn` ends it.", scope.Work, id.Short())
	return a.Result(map[string]any{
		"decision": id, "binding": scope.Binding.Body.Name, "work": scope.Work, "standing": decision.Standing, "notAfter": until,
	}, string(id))
}

// classLike shows an action, and returns its class as the flags amend it.
func (a *app) classLike(s *session, text string, given client.Class) (client.Class, error) {
	action, err := s.Resolve(a.ctx, text, format.KindAction)
	if err != nil {
		return given, err
	}
	review, err := s.Review(a.ctx, action.ID())
	if err != nil {
		return given, err
	}
	class, err := review.Class()
	if err != nil {
		return given, err
	}
	a.brief(review, review.Bindings[0])
	maps.Copy(class.Match, given.Match)
	class.Binding, class.Count = cmp.Or(given.Binding, class.Binding), cmp.Or(given.Count, class.Count)
	return class, nil
}

// allowAgain lets propose take an earlier action in place of a tool.
func (a *app) allowAgain(c *cobra.Command, o *proposeOptions) {
	c.Example += "\n  countersign propose --again 3f2a9c    # the same head commit, on the base as it is now"
	again := c.Flags().Bool("again", false, "take an action's id in place of TOOL, and ask for the same again")
	for _, other := range []string{"arg", "args", "work", "dry-run"} {
		c.MarkFlagsMutuallyExclusive("again", other)
	}
	fresh := c.RunE
	c.RunE = func(c *cobra.Command, args []string) error {
		if !*again {
			return fresh(c, args)
		}
		s, id, err := a.action(o.who, args[0])
		if err != nil {
			return err
		}
		review, err := s.Review(a.ctx, id)
		if err != nil {
			return err
		}
		request, err := review.Again()
		if err != nil {
			return err
		}
		return a.proposeRequest(s, request)
	}
}

// describeScope words all that a standing decision would admit.
func describeScope(e *client.Scope, until format.Time) string {
	b := e.Binding.Body
	var rows [][]string
	add := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				rows, label = append(rows, []string{label, line}), ""
			}
		}
	}
	var tools []string
	open := map[string]bool{}
	for _, name := range e.Tools {
		t := b.Tools[name]
		tools = append(tools, strings.TrimSpace(fmt.Sprintf("%s (%s) %s", name, t.Class, t.Consequence)))
		for field := range t.Fields {
			open[field] = true
		}
		pointers, takesAny := gate.PrivateArguments(t)
		if takesAny {
			pointers = []string{"any argument that is not a field"}
		}
		for _, pointer := range pointers {
			if e.Example == nil {
				open[strings.TrimPrefix(pointer, "/")] = true
			}
		}
	}
	limits := slices.Concat(match.Describe(b.Match), match.Describe(e.Match))
	slices.Sort(limits)
	for _, limited := range []format.Match{b.Match, e.Match} {
		for field := range limited {
			delete(open, field)
		}
	}
	add("Actor", fmt.Sprintf("%s, while its profile is %s", e.Actor.Principal, e.Actor.Profile))
	add("Work", fmt.Sprintf("%s, until it stops or leaves the stage %s", e.Work, b.Attach.Stage))
	add("Binding", fmt.Sprintf("%s version %s, owned by %s", b.Name, b.Version, b.Owner))
	add("Tools", tools...)
	add("Only if", slices.Compact(limits)...)
	if e.Example != nil {
		add("Only if", "every other argument is that of action "+e.Example.Action.ID().Short())
	}
	add("Not limited", cmp.Or(strings.Join(slices.Sorted(maps.Keys(open)), ", "), "nothing"))
	add("Sandbox", b.Sandbox)
	add("Calls", describeCount(e.Count, b.MaxEffects))
	add("Until", until.String())
	if b.Gate.Threshold > 1 {
		add("Needs", fmt.Sprintf("%d approvers, of whom you are one", b.Gate.Threshold))
	}
	if len(b.Combination) > 0 {
		add("Rule of Two", "under "+strings.Join(b.Combination, ", ")+", this actor reads untrusted input, reaches sensitive data and changes state")
	}
	if b.BreakGlass {
		add("Break-glass", "this goes around the ordinary gate, and every packet will say so")
	}
	if b.Enforcement == format.Shadow {
		add("Shadow", "this binding is not enforced, so its calls run whatever you decide")
	}
	add("Question", b.Gate.Question)
	return "A standing decision admits all of this, and you will not be asked again:\n" + indent(table(rows), "  ")
}

func describeCount(decision, binding int64) string {
	text := "any number"
	if decision > 0 {
		text = fmt.Sprint("at most ", decision)
	}
	if binding > 0 {
		text += fmt.Sprintf(", within the binding's %d for this work", binding)
	}
	return text
}

func parseCount(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 53)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number from 1")
	}
	return n, nil
}

const matchUsage = "a rule for a field: NAME=PATTERN, NAME==TEXT, NAME<=NUMBER or NAME>=NUMBER"

// A matchFlag gathers rules, one each time that it is given.
type matchFlag struct{ to *format.Match }

func (matchFlag) Gathers()         {}
func (matchFlag) Type() string     { return "rule" }
func (m matchFlag) String() string { return strings.Join(match.Describe(*m.to), ", ") }

func (m matchFlag) Set(text string) error {
	name, value, _ := strings.Cut(text, "=")
	field := strings.TrimSuffix(strings.TrimSuffix(name, "<"), ">")
	rule := (*m.to)[field]
	part, bound := &rule.Pattern, field != name
	if strings.HasSuffix(name, "<") {
		part = &rule.Max
	} else if bound {
		part = &rule.Min
	}
	literal, exact := strings.CutPrefix(value, "=")
	switch _, decimal := match.CompareDecimals(value, value); {
	case !format.IsName(field) || value == "" || bound && !decimal:
		return attest.BadInput.Errorf("want %s", matchUsage)
	case exact:
		rule.Equals = append(rule.Equals, literal)
	case *part != "":
		return attest.BadInput.Errorf("%s already has such a rule: join patterns with |", field)
	default:
		*part = value
	}
	if *m.to == nil {
		*m.to = format.Match{}
	}
	(*m.to)[field] = rule
	return nil
}
