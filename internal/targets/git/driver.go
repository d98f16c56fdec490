package git

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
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
	push, err := d.buildBranch(ctx, want, p.Nonce)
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
	push, err := d.buildBranch(ctx, want, call.Nonce)
	if err != nil {
		return nil, err
	}
	if err = push.Is(want); err == nil {
		err = push.checkWorkTrees(ctx)
	}
	if err != nil {
		push.Close()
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
		return attest.ArgumentsMismatch.Errorf("the action leaves out a commit or the tree: make it with `countersign propose`")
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

func (d *Driver) buildBranch(ctx context.Context, want Merge, nonce string) (*Push, error) {
	ref, err := BranchRef(want.Head)
	if err != nil {
		return nil, err
	}
	return d.Build(ctx, want, Source{Ref: ref, Title: fmt.Sprintf("Merge branch '%s' into %s", want.Head, want.Base), Nonce: nonce})
}

// Read implements [gateway.Reader]. It tests ancestry, since a later merge can
// take a commit off the first-parent line.
func (d *Driver) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	commit := q.Fields["merge_commit"]
	if !objectID.MatchString(commit) {
		return nil, attest.BadInput.Errorf("merge_commit is %.80q, which is not the id of a commit", commit)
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
	if merged {
		reading.Fields["merged"] = commit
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
	}
	return findings
}
