package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/policy"
)

// allowStanding gives approve its second form, which admits a class of calls.
func (a *app) allowStanding(c *cobra.Command, o *decideOptions) {
	var standing bool
	var class client.Class
	c.Example += `
  countersign approve --standing --as alice --match 'base=docs/*' --for 8h --count 20
  countersign approve --standing --as alice --limit sum=amount,max=500,per=24h --for 7d
  countersign approve --standing 3f2a9c --as alice    # this head, once, on whatever base`
	f := c.Flags()
	f.BoolVar(&standing, "standing", false, "admit a class of calls with no further prompt; an ID is then an example of it")
	f.StringVar(&class.Actor, "actor", "", "with --standing, the `name` of the actor, if there are several")
	f.StringVar(&class.Work, "work", "", "with --standing, the work item's `id` (default \"default\")")
	f.StringVar(&class.Tool, "tool", "", "with --standing, only the tool of this `name`")
	f.Var(matchFlag{&class.Match}, "match", "with --standing, "+matchUsage)
	f.Var(shell.Parsed(&class.Count, "number", parseCount), "count", "with --standing, the most calls (default no limit, or 1 with an ID)")

	f.Var(limitFlag{&class.Limits}, "limit", "with --standing, a limit over time: sum=FIELD,max=NUMBER,per=24h or count=NUMBER,per=7d, and then by=FIELD if wanted")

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
		case !standing && slices.ContainsFunc([]string{"actor", "work", "tool", "match", "count", "limit"}, f.Changed):
			return errors.New("--actor, --work, --tool, --match, --count and --limit are for --standing")
		case !standing:
			return exact(c, args)
		case len(args) > 1:
			return errors.New("--standing takes at most one action, as its example")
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
	a.Say("A standing decision admits all of this, and you will not be asked again:\n%s", indent(table(factRows(brief.Scope(scope, until))), "  "))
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
func (a *app) classLike(s *home.Session, text string, given client.Class) (client.Class, error) {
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
	class.Binding, class.Count, class.Limits = cmp.Or(given.Binding, class.Binding), cmp.Or(given.Count, class.Count), given.Limits
	return class, nil
}

// allowAgain lets propose take an earlier action in place of a tool.
func (a *app) allowAgain(c *cobra.Command, o *proposeOptions) {
	c.Example += "\n  countersign propose --again 3f2a9c    # the same head commit, on the base as it is now"
	again := c.Flags().Bool("again", false, "take an action's id in place of TOOL, and ask for the same again")
	for _, other := range []string{"arg", "args", "work", "dry-run", "id"} {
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
		status, err := s.Propose(a.ctx, s.Key, s, request)
		if err != nil {
			return err
		}
		a.Say("%s", proposed(status.State, status.Why().Message, brief.Onward(status)))
		return a.Result(progressOf(status), string(status.Action))
	}
}

func factRows(facts []brief.Fact) (rows [][]string) {
	for _, f := range facts {
		for _, line := range f.Lines {
			rows, f.Label = append(rows, []string{f.Label, line}), ""
		}
	}
	return rows
}

// A limitFlag gathers limits, one each time that it is given.
type limitFlag struct{ to *[]format.Limit }

func (limitFlag) Gathers()       {}
func (limitFlag) Type() string   { return "limit" }
func (limitFlag) String() string { return "" }

func (f limitFlag) Set(text string) error {
	l, err := policy.ParseLimit(text)
	*f.to = append(*f.to, l)
	return err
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
