// Package reconcile is the probe's side of finding changes that went around
// the gateway. It lists each branch, signs the list and hands it in; which
// commits lack a packet is then for the rules to say.
package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// Drivers returns the driver for a kind of target, or nil if that cannot reconcile.
type Drivers func(kind string) targets.Reconciler

// Probes returns the principals of the probes that the bindings name for a tool.
func Probes(drivers Drivers, bindings []*signed.Binding, tool string) ([]string, error) {
	var names []string
	for _, b := range bindings {
		t := b.Body.Tools[tool]
		if drivers(t.Target.Kind) != nil && t.Probe != "" && !slices.Contains(names, t.Probe) {
			names = append(names, t.Probe)
		}
	}
	if len(names) == 0 {
		return nil, attest.BadInput.Errorf("no binding in force has a tool %.80q whose target lists its own changes, and only such a tool can be reconciled", tool)
	}
	return names, nil
}

type probe struct {
	*client.Client
	key      *signed.Key
	repos    targets.Reconciler
	tool     string
	bindings []*signed.Binding // that name this probe for the tool
}

// Run reconciles, as the holder of a probe's key, each branch that has been
// merged into or listed before, and the default branch of each repository. A
// branch that cannot be listed has its Error set, and does not stop the others.
func Run(ctx context.Context, c *client.Client, signer attest.Signer, drivers Drivers, r *api.ReconcileRequest) ([]*api.Reconciled, error) {
	view, key, err := c.Directory.Identity(ctx, signer, format.RoleProbe)
	if err != nil {
		return nil, err
	}
	p := &probe{Client: c, key: key, tool: r.Tool}
	for _, b := range view.InForce() {
		t := b.Body.Tools[r.Tool]
		if driver := drivers(t.Target.Kind); driver != nil && t.Probe == key.Principal {
			p.repos, p.bindings = driver, append(p.bindings, b)
		}
	}
	if p.repos == nil {
		return nil, nil
	}
	known, err := c.Authority.Branches(ctx)
	if err != nil {
		return nil, err
	}
	branches, results := p.choose(ctx, known, r)
	for _, b := range branches {
		for more := true; more; {
			var result *api.Reconciled
			if result, more, err = p.list(ctx, b); err != nil {
				result = &api.Reconciled{Repo: b.Repo, Base: b.Base, Error: api.AsError(err)}
			}
			results, b.Since, b.Landed = append(results, result), result.Tip, nil
		}
	}
	return results, nil
}

// choose returns the branches to list, and the repositories that cannot be read.
func (p *probe) choose(ctx context.Context, known []api.Branch, r *api.ReconcileRequest) (_ []api.Branch, unread []*api.Reconciled) {
	all := slices.Clone(known)
	for _, repo := range p.repos.Repos() {
		if r.Repo != "" && repo != r.Repo || p.binding(rules.BranchFields(repo, "")) == nil {
			continue
		}
		base, err := r.Base, error(nil)
		if base == "" {
			base, err = p.repos.DefaultBranch(ctx, repo)
		}
		if err != nil {
			unread = append(unread, &api.Reconciled{Repo: repo, Error: api.AsError(err)})
			all = slices.DeleteFunc(all, func(b api.Branch) bool { return b.Repo == repo })
		} else if base != "" && !slices.ContainsFunc(known, func(b api.Branch) bool { return b.Repo == repo && b.Base == base }) {
			all = append(all, api.Branch{Repo: repo, Base: base})
		}
	}
	all = slices.DeleteFunc(all, func(b api.Branch) bool {
		return b.Repo != cmp.Or(r.Repo, b.Repo) || b.Base != cmp.Or(r.Base, b.Base) || p.bindingOf(b) == nil
	})
	slices.SortFunc(all, func(a, b api.Branch) int { return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Base, b.Base)) })
	return all, unread
}

func (p *probe) bindingOf(b api.Branch) *signed.Binding {
	return p.binding(rules.BranchFields(b.Repo, b.Base))
}

// binding returns one whose match allows these fields, or nil. The probe reads
// nothing that the policy does not govern, whoever asks.
func (p *probe) binding(fields map[string]string) *signed.Binding {
	for _, b := range p.bindings {
		if gate.Allows(b.Body, fields) {
			return b
		}
	}
	return nil
}

// list hands in one history, and reports whether the branch goes on past it.
func (p *probe) list(ctx context.Context, b api.Branch) (_ *api.Reconciled, more bool, _ error) {
	h, err := p.repos.History(ctx, b.Repo, b.Base, b.Since, b.Landed...)
	if err != nil {
		return nil, false, err
	}
	if h.Tip == "" && b.Since == "" {
		return &api.Reconciled{Repo: b.Repo, Base: b.Base}, false, nil // nothing was there, and nothing is
	}
	if most := format.MaxHistory - len(h.Missing); len(h.Commits) > most {
		h.Commits, h.Tip, more = h.Commits[:most], h.Commits[most-1], true
	}
	e, err := signed.Sign(&format.History{
		Repo: b.Repo, Base: b.Base, Since: b.Since, Tip: h.Tip, Commits: h.Commits, Missing: h.Missing,
		Binding: p.bindingOf(b).ID(), Tool: p.tool, Time: format.At(p.Now()), Nonce: format.Nonce(), Signer: p.key.ID(),
	}, p.key)
	if err != nil {
		return nil, false, err
	}
	result, err := p.Authority.Reconcile(ctx, attest.NewSet(e))
	return result, more && err == nil, err
}
