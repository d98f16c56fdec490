package git

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// A Driver reaches the remotes that it was given, and no others.
type Driver struct {
	remotes     map[string]Remote
	home, cache string
}

// New returns a driver. Both folders are absolute paths: relative names in a
// remote are in home, and any number of processes may share cache.
func New(remotes []Remote, home, cache string) (*Driver, error) {
	d := &Driver{remotes: map[string]Remote{}, home: home, cache: cache}
	for _, r := range remotes {
		var err error
		if r.Repo, err = normalize(r.Repo, home); err != nil {
			return nil, err
		}
		if twin, ok := d.remotes[r.Repo]; ok && twin != r {
			return nil, attest.BadInput.Errorf("the repository %s is listed twice, with different settings: keep one", r.Repo)
		}
		d.remotes[r.Repo] = r
	}
	return d, nil
}

// Plan implements [targets.Driver].
func (d *Driver) Plan(ctx context.Context, p *targets.Proposal) ([]byte, error) {
	want, err := decode(p.Arguments)
	if err != nil {
		return nil, err
	}
	if want.Repo, err = Normalize(want.Repo); err != nil {
		return nil, err
	}
	from, err := source(want, p.Definition.Target.Spec, p.Nonce)
	if err != nil {
		return nil, err
	}
	push, err := d.Build(ctx, want, from)
	if err != nil {
		return nil, err
	}
	defer push.Close()
	return targets.Encode(push.Merge)
}

// Prepare implements [gateway.Target].
func (d *Driver) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	want, err := decode(call.Arguments)
	if err != nil {
		return nil, err
	}
	from, err := source(want, call.Spec, call.Nonce)
	if err != nil {
		return nil, err
	}
	push, err := d.Ready(ctx, want, from, nil)
	if err != nil {
		return nil, err
	}
	return push, nil
}

// Is refuses an action that left any part of the merge open.
func (p *Push) Is(committed Merge) error {
	if err := p.checkDiff(committed.Diff); err != nil {
		return err
	}
	committed.Diff = p.Diff
	if committed != p.Merge {
		return attest.ArgumentsMismatch.Errorf("the action leaves out a part of the merge: make it with `countersign propose`")
	}
	return nil
}

func decode(arguments []byte) (Merge, error) {
	var m Merge
	if err := targets.Decode("the arguments of a merge", arguments, &m); err != nil {
		return m, err
	}
	if m.Repo == "" || m.Base == "" || m.Head == "" {
		return m, attest.BadInput.Errorf("a merge needs --arg repo=URL --arg base=BRANCH --arg head=BRANCH")
	}
	return m, nil
}

func source(want Merge, spec []byte, nonce string) (Source, error) {
	ref, err := BranchRef(want.Head)
	if err != nil {
		return Source{}, err
	}
	style, err := parseStyle(spec)
	return Source{Ref: ref, Style: style, Title: fmt.Sprintf("Merge branch '%s' into %s", want.Head, want.Base), Nonce: nonce}, err
}

// Read implements [gateway.Reader]. It tests ancestry, since a later merge can
// take a commit off the first-parent line. The reading has fields only if the
// merge has landed.
func (d *Driver) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	commit, fixed := q.Fields["merge_commit"]
	if !fixed {
		commit = q.Fields["base_commit"]
	}
	if !objectID.MatchString(commit) {
		return nil, attest.BadInput.Errorf("the action names %.80q, which is not the id of a commit", commit)
	}
	if !fixed && !format.IsName(q.Fields["nonce"]) {
		return nil, attest.BadInput.Errorf("the action names neither a merge commit nor a nonce")
	}
	ref, err := BranchRef(q.Fields["base"])
	if err != nil {
		return nil, err
	}
	w, err := d.open(q.Fields["repo"])
	if err != nil {
		return nil, err
	}
	defer w.Close()
	tip, merged, err := w.holds(ctx, ref, commit)
	if err != nil {
		return nil, err
	}
	reading := &probe.Reading{Fields: map[string]string{}}
	if tip != "" {
		reading.Version, reading.Raw = tip, []byte(tip+"\t"+ref+"\n")
	}
	if fixed && merged {
		reading.Fields["merged"] = commit
	}
	if !fixed && tip != "" {
		if reading.Fields, err = w.findChange(ctx, tip, q.Fields); err != nil {
			return nil, err
		}
	}
	return reading, nil
}

// Check implements [targets.Checker]. It reads each remote once.
func (d *Driver) Check(ctx context.Context) (findings []targets.Finding) {
	for _, repo := range d.Repos() {
		w, err := d.open(repo)
		if err == nil {
			_, err = w.list(ctx)
			w.Close()
		}
		findings = append(findings, targets.Finding{Name: repo, Claim: "can be read", Err: err})
		if signing := d.remotes[repo].Signing; signing != (Signing{}) {
			_, err := signing.committer(d.home)
			findings = append(findings, targets.Finding{Name: repo, Claim: "has a usable committer", Err: err})
		}
	}
	return findings
}
