package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/text/visible"
)

type proposeOptions struct {
	who                  *home.Who
	pairs                []string
	file, work, artifact string
	dryRun               bool
}

func (a *app) proposeCommand() *cobra.Command {
	var o proposeOptions
	c := shell.Command("propose TOOL", "Ask to take an action, and print its id",
		`countersign propose git.merge --arg repo=. --arg base=main --arg head=feature`,
		1, 1, func(args []string) error { return a.propose(args[0], o) })
	o.who = whoFlags(c, format.RoleActor)
	f := c.Flags()
	f.StringArrayVar(&o.pairs, "arg", nil, "an argument, as `NAME=TEXT`")
	f.StringVar(&o.file, "args", "", "a JSON `file` of arguments, for those that are not text")
	f.StringVar(&o.artifact, "artifact", "", "the `file` to publish, whose digest is what gets approved")
	f.StringVar(&o.work, "work", format.Default, "the work item's `id`")
	f.BoolVar(&o.dryRun, "dry-run", false, "only read the target, and print the fields that the action would have")
	a.allowAgain(c, &o)
	return c
}

func (a *app) propose(tool string, o proposeOptions) error {
	s, err := a.session(o.who)
	if err != nil {
		return err
	}
	bound, err := a.artifactArguments(s, tool, o.artifact)
	if err != nil {
		return err
	}
	o.pairs = append(bound, o.pairs...)
	arguments, err := a.arguments(o)
	if err != nil {
		return err
	}
	if err := a.spellArguments(s, tool, arguments); err != nil {
		return err
	}
	r := client.Request{Tool: tool, Work: o.work}
	if r.Arguments, err = json.Marshal(arguments); err != nil {
		return err
	}
	if o.dryRun {
		d, err := s.Draft(a.ctx, s.key, s, r)
		if err != nil {
			return err
		}
		a.Say("Binding %s would cover this. Nothing was proposed.", d.Binding.Body.Name)
		return a.Result(map[string]any{"binding": d.Binding.Body.Name, "fields": d.Action.Fields}, table(visible.Pairs(d.Action.Fields)))
	}
	return a.proposeRequest(s, r)
}

func (a *app) proposeRequest(s *session, r client.Request) error {
	status, err := s.Propose(a.ctx, s.key, s, r)
	if err != nil {
		return err
	}
	if status.Obstacle != nil {
		a.Say("Proposed; %v.", status.Obstacle)
	} else {
		a.Say("Proposed, and %s.", brief.Onward(status))
	}
	return a.Result(progressOf(status), string(status.Action))
}

// arguments joins the file's arguments and the flags'.
func (a *app) arguments(o proposeOptions) (map[string]jsontext.Value, error) {
	arguments := map[string]jsontext.Value{}
	if o.file != "" {
		data, err := a.Read(o.file, format.MaxArguments)
		if err == nil {
			data, err = format.CanonicalArguments(data)
		}
		if err == nil {
			err = json.Unmarshal(data, &arguments)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, pair := range o.pairs {
		name, text, ok := strings.Cut(pair, "=")
		value, err := json.Marshal(text)
		switch {
		case !ok || name == "" || err != nil:
			return nil, attest.BadInput.Errorf("--arg %.80q is not NAME=TEXT in UTF-8", pair)
		case arguments[name] != nil:
			return nil, attest.BadInput.Errorf("the argument %s is given twice", name)
		}
		arguments[name] = value
	}
	return arguments, nil
}

// spellArguments spells values as the policy does. That happens here
// because a relative path means something only in the caller's folder.
func (a *app) spellArguments(s *session, tool string, arguments map[string]jsontext.Value) error {
	view, err := s.Directory.Sync(a.ctx)
	if err != nil {
		return err
	}
	for _, b := range view.InForce() {
		for name, spell := range mux.Kinds().Named(b.Body.Tools[tool].Target.Kind).Spellings {
			var value string
			if json.Unmarshal(arguments[name], &value) != nil {
				continue
			}
			if value, err = spell(value); err != nil {
				return err
			}
			if arguments[name], err = json.Marshal(value); err != nil {
				return err
			}
		}
	}
	return nil
}

// Plan implements [client.Planner], with the gateway that the binding names.
func (s *session) Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error) {
	view, err := s.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	var principal string
	for _, b := range view.InForce() {
		if b.ID() == r.Binding {
			principal = b.Body.Tools[r.Tool].Gateway
		}
	}
	g, err := s.home.Gateway(ctx, s.key, principal)
	if err != nil {
		return nil, err
	}
	return g.Plan(ctx, r)
}

// A progress is where an action stands, as JSON output has it.
type progress struct {
	Action    attest.ID     `json:"action"`
	State     string        `json:"state"`
	Condition string        `json:"condition"` // see [api.Status]
	Reason    attest.Reason `json:"reason,omitempty"`
	Message   string        `json:"message,omitempty"`
	Approvers []string      `json:"approvers"` // who may yet sign
	// Voided is the revocation that has since made its packet invalid.
	Voided *attest.Error `json:"voided,omitempty"`
}

func progressOf(s *api.Status) progress {
	p := progress{Action: s.Action, State: s.State, Condition: cmp.Or(s.Condition, s.State), Approvers: s.Approvers, Voided: s.Voided}
	if s.Setback != nil {
		p.Reason, p.Message = s.Setback.Cause.Reason, s.Setback.Cause.Message
	}
	if s.Obstacle != nil {
		p.Reason, p.Message = s.Obstacle.Reason, s.Obstacle.Message
	}
	return p
}
