package git

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
)

// staleLease is what git says if the branch had moved before the push began.
const staleLease = "[rejected] (stale info)"

// pushTimeout ends a push that a hook of the remote holds up.
const pushTimeout = 10 * time.Minute

// A Push is a merge commit that has been built and not yet sent.
type Push struct {
	Merge
	*workspace
	ref string
}

// Send moves the branch from the base commit to the merge commit, or not at all.
func (p *Push) Send(ctx context.Context) gateway.Result {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	args := []string{"push", "--porcelain", "--force-with-lease=" + p.ref + ":" + p.BaseCommit}
	if isLocal(p.repo) {
		// If the branch is checked out there, its files move with it.
		args = append(args, "--receive-pack=git -c receive.denyCurrentBranch=updateInstead receive-pack")
	}
	spec := p.MergeCommit + ":" + p.ref
	cmd := p.command(ctx, append(args, "--", p.repo, spec)...)
	out, err := p.output(cmd)
	flag, summary := status(out, spec)
	said := p.secrets.Quote(summary)
	if err != nil {
		said = strings.TrimSpace(said + " " + err.Error())
	}
	result := gateway.Result{Dispatch: gateway.DispatchUnknown, Reply: []byte(p.secrets.Redact(out))}
	switch {
	case cmd.Process == nil:
		result.Dispatch, result.Reason, result.Message = gateway.NotSent, attest.Unavailable, "git did not start: "+said
	case flag == " ":
		result.Dispatch, result.Message = gateway.Acknowledged, fmt.Sprintf("%s is now at %.12s", p.Base, p.MergeCommit)
	case flag == "!" && (strings.HasPrefix(summary, "[rejected]") || strings.HasPrefix(summary, "[remote rejected]")):
		result.Dispatch, result.Reason, result.Message = gateway.Rejected, attest.TargetRefused, "the remote refused the push: "+said
		if p.lostRace(ctx, summary) {
			result.Reason, result.Message = BaseMoved, p.Base+" moved during the push, which changed nothing: propose the merge again"
			p.restoreWorkTree(ctx, summary)
		}
	default:
		// "Up to date" does not say who pushed, and a push can land after its client fails.
		result.Message = "git cannot tell whether this push landed: " + said
	}
	return result
}

// status finds a refspec's line in the output of git push --porcelain.
func status(out, spec string) (flag, summary string) {
	for line := range strings.SplitSeq(out, "\n") {
		if flag, summary, ok := strings.Cut(line, "\t"+spec+"\t"); ok {
			return flag, summary
		}
	}
	return "", ""
}

// lostRace tells a failed compare-and-swap from other refusals. Servers word
// it in many ways, so it looks at the branch.
func (p *Push) lostRace(ctx context.Context, summary string) bool {
	if summary == staleLease {
		return true
	}
	tips, err := p.list(ctx, p.ref)
	return err == nil && tips[0] != p.BaseCommit
}
