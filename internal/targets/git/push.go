package git

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
)

// staleLease is what git says if the branch had moved before the push began.
const staleLease = "[rejected] (stale info)"

// lockedRef is what a server says while another push is moving the branch.
var lockedRef = regexp.MustCompile(`cannot lock ref|failed to lock`)

// pushTimeout ends a push that a hook of the remote holds up.
const pushTimeout = 10 * time.Minute

// A Push is a merge that has been built and not yet sent. From [Driver.Build],
// its Merge is an action's arguments. From [Driver.Ready], it is what will land.
type Push struct {
	Merge
	*workspace
	ref    string
	from   Source
	tip    string // of the base, which in a queue may be past the one that was read
	change *change
}

// Send moves the branch from the base commit to the merge commit, or not at all.
func (p *Push) Send(ctx context.Context) gateway.Result {
	if p.MergeCommit == "" { // to push nothing is to delete the branch
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.BadInput, Message: "the merge was only planned"}
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	// A file may have come into the way while the claim was under way.
	if err := p.checkWorkTrees(ctx); err != nil {
		// The files in the way are the merge's own if its commit is there already.
		if _, landed, _ := p.holds(ctx, p.ref, p.MergeCommit); landed {
			return gateway.Result{Dispatch: gateway.Acknowledged, Message: fmt.Sprintf("%s holds %.12s", p.Base, p.MergeCommit)}
		}
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.ReasonOf(err), Message: err.Error()}
	}
	// libcurl sends a request again if a reused connection fails, so it is left none to reuse.
	args := []string{"-c", "http.version=HTTP/1.1", "-c", "http.extraHeader=Connection: close", "push", "--porcelain", "--force-with-lease=" + p.ref + ":" + p.BaseCommit}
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
	case flag == " ", flag == "=":
		// The commit holds the action's nonce, so it is this action's however it got there.
		result.Dispatch, result.Message = gateway.Acknowledged, fmt.Sprintf("%s is now at %.12s", p.Base, p.MergeCommit)
	case flag == "!" && (strings.HasPrefix(summary, "[rejected]") || strings.HasPrefix(summary, "[remote rejected]")):
		result.Dispatch, result.Reason, result.Message = p.refused(ctx, summary, said)
	default:
		// A push can land after its client fails.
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

// refused looks at the branch before it believes a refusal. Servers word a failed
// compare-and-swap in many ways, and a proxy may have sent the push twice.
func (p *Push) refused(ctx context.Context, summary, said string) (gateway.Dispatch, attest.Reason, string) {
	tip, landed, err := p.holds(ctx, p.ref, p.MergeCommit)
	switch {
	case err != nil:
		return gateway.DispatchUnknown, "", fmt.Sprintf("the remote refused the push (%s), and the branch could not be read afterwards: %v", said, err)
	case landed:
		return gateway.Acknowledged, "", fmt.Sprintf("%s holds %.12s", p.Base, p.MergeCommit)
	case summary == staleLease || tip != p.BaseCommit:
		p.restoreWorkTrees(ctx, summary)
		return gateway.Rejected, BaseMoved, p.Base + " moved during the push, which changed nothing: propose the merge again"
	case strings.HasPrefix(p.repo, "http") && lockedRef.MatchString(said):
		return gateway.DispatchUnknown, "", "the branch is locked, perhaps by a copy of this push: " + said
	}
	return gateway.Rejected, attest.TargetRefused, "the remote refused the push: " + said
}
