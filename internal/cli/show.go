package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
)

// An actionView is an action, as JSON output has it.
type actionView struct {
	progress
	Tool       string            `json:"tool"`
	Work       string            `json:"work"`
	Actor      string            `json:"actor"`
	Time       format.Time       `json:"time"`
	Updated    format.Time       `json:"updated"` // when it was run, refused or revoked, or else proposed
	Fields     map[string]string `json:"fields"`
	Bindings   []string          `json:"bindings"`
	Decisions  []api.Decision    `json:"decisions"`
	Uncited    []api.Decision    `json:"uncited,omitempty"`
	Evidence   []format.Evidence `json:"evidence,omitempty"`
	Advice     []api.Advice      `json:"advice,omitempty"`
	Dispatch   string            `json:"dispatch,omitempty"`
	Seen       string            `json:"seen,omitempty"`
	Reported   bool              `json:"reported,omitzero"`
	Release    *api.Release      `json:"release,omitempty"`
	BreakGlass bool              `json:"breakGlass,omitzero"`
	Arguments  jsontext.Value    `json:"arguments,omitzero"`
	Pruned     bool              `json:"pruned,omitzero"`

	Identities map[attest.ID]cited.Identity `json:"identities,omitempty"`
}

func viewOf(r *client.Review) actionView {
	a := r.Action.Body
	v := actionView{
		progress: progressOf(r.Status), Tool: a.Tool, Work: a.Work, Actor: r.Action.By.Principal, Time: a.Time, Updated: r.Status.Time, Uncited: r.Status.Uncited,
		Fields: a.Fields, Decisions: r.Status.Decisions, Evidence: r.Status.Evidence, Advice: r.Status.Advice, Arguments: r.Arguments,
		Dispatch: r.Status.Dispatch, Seen: r.Status.Seen, Reported: r.Status.Reported, Release: r.Status.Release, Pruned: r.Status.Pruned,
	}
	v.BreakGlass, v.Identities = brief.BreakGlass(r) != "", r.Status.Identities
	for _, b := range r.Bindings {
		v.Bindings = append(v.Bindings, b.Body.Name)
	}
	return v
}

// marks are what a list adds to an action's state.
func (v actionView) marks() (text string) {
	if v.BreakGlass {
		text += " (break-glass)"
	}
	if v.Voided != nil {
		text += " (voided)"
	}
	return text
}

// anyone turns flags that were left unset into whoever has the home.
func anyone(who *home.Who) *home.Who {
	if who.Principal == "" && who.KeyFile == "" {
		return nil
	}
	return who
}

func (a *app) showCommand() *cobra.Command {
	var who *home.Who
	var name string
	c := shell.Command("show ID", "Show an action: what it does, and who has yet to sign", "countersign show 3f2a9c", 1, 1, func(args []string) error {
		s, id, err := a.action(anyone(who), args[0])
		if err != nil {
			return err
		}
		r, err := s.Review(a.ctx, id)
		if err != nil {
			return err
		}
		binding, err := r.Shown(name)
		if err != nil {
			return err
		}
		if a.JSON {
			return a.Result(viewOf(r), "")
		}
		_, err = fmt.Fprint(a.Stdout, brief.Of(r, binding).Text(coloured(a.Stdout)))
		return err
	})
	who = whoFlags(c, "")
	c.Flags().StringVar(&name, "binding", "", "the `name` of the binding to show it under, if several cover the action")
	return c
}

// coloured reports whether w is a terminal whose user wants colour.
func coloured(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// indent marks each line, so that none can pass for our own words.
func indent(text, mark string) string { return visible.Indent(text, mark) }

func table(rows [][]string) string { return visible.Table(rows) }
