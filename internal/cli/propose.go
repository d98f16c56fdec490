package cli

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/visible"
)

type proposeOptions struct {
	who                    *home.Who
	pairs                  []string
	artifacts              []string
	file, work, restOf, id string
	digest                 attest.ID
	dryRun                 bool
}

func (a *app) proposeCommand() *cobra.Command {
	var o proposeOptions
	c := shell.Command("propose TOOL", "Ask to take an action, and print its id",
		`countersign propose git.merge --arg repo=. --arg base=main --arg head=feature`,
		1, 1, func(args []string) error { return a.propose(args[0], o) })
	callFlags(c, &o)
	artifactFlags(c, &o)
	c.Flags().BoolVar(&o.dryRun, "dry-run", false, "only read the target, and print the fields that the action would have")
	a.allowAgain(c, &o)
	return c
}

// callFlags adds those that say what a call is, and whose.
func callFlags(c *cobra.Command, o *proposeOptions) {
	o.who = whoFlags(c, format.RoleActor)
	f := c.Flags()
	f.StringArrayVar(&o.pairs, "arg", nil, "an argument, as `NAME=TEXT`")
	f.StringVar(&o.file, "args", "", "a JSON `file` of arguments, for those that are not text")
	f.StringVar(&o.work, "work", format.Default, "the work item's `id`")
	f.StringVar(&o.id, "id", "", "your `name` for this call: with the same one it takes effect at most once")
}

// callOf returns the call that the flags describe.
func (a *app) callOf(tool string, o proposeOptions) (countersign.Call, error) {
	if o.digest != "" {
		o.pairs = append(o.pairs, format.ArtifactField+"="+string(o.digest))
	}
	arguments, err := a.arguments(o)
	return countersign.Call{Tool: tool, Arguments: arguments, Artifacts: o.artifacts, Progress: a.Artifacts().Progress, RestOf: o.restOf, ID: o.id}, err
}

func (a *app) propose(tool string, o proposeOptions) error {
	call, err := a.callOf(tool, o)
	if err != nil {
		return err
	}
	if o.dryRun {
		return a.dryRun(call, o)
	}
	c, err := a.client(o.who, o.work)
	if err != nil {
		return err
	}
	action, err := c.Propose(a.ctx, call)
	if err != nil {
		return err
	}
	a.Say("%s", proposed(action.State, action.Message, action.Next))
	return a.Result(action, action.ID)
}

// proposed says where an action stands that has just been asked for.
func proposed(state, obstacle, next string) string {
	switch state {
	case api.Ready:
		return "Proposed, and " + next + "."
	case api.Waiting, api.Refused:
		return "Proposed; " + obstacle + "."
	}
	return "This call was proposed before, and is " + state + "."
}

func (a *app) dryRun(call countersign.Call, o proposeOptions) error {
	s, err := a.session(o.who)
	if err != nil {
		return err
	}
	r := client.Request{Tool: call.Tool, Work: o.work}
	if r.Arguments, err = json.Marshal(call.Arguments); err != nil {
		return err
	}
	if r.Arguments, err = s.Bind(a.ctx, r.Tool, r.Arguments, home.Artifacts{Paths: call.Artifacts, RestOf: call.RestOf, Progress: call.Progress}); err != nil {
		return err
	}
	if r.Arguments, err = s.Spell(a.ctx, r.Tool, r.Arguments); err != nil {
		return err
	}
	d, err := s.Draft(a.ctx, s.Key, s, r)
	if err != nil {
		return err
	}
	a.Say("Binding %s would cover this. Nothing was proposed.", d.Binding.Body.Name)
	return a.Result(map[string]any{"binding": d.Binding.Body.Name, "fields": d.Action.Fields}, table(visible.Pairs(d.Action.Fields)))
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
	return progress{s.Action, s.State, cmp.Or(s.Condition, s.State), s.Why().Reason, s.Why().Message, s.Approvers, s.Voided}
}
