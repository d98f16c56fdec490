// Package api is what the commands ask of an authority and of a gateway. An
// embedded home answers in its own process and a joined one over HTTP, through
// these same interfaces.
package api

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/wire"
)

// Doctrine is the principal of the automated approver that signs what doctrine decides.
const Doctrine = "doctrine"

// What an authority exchanges with gateways and services.
//
//nolint:revive // each is described where it is defined
type (
	Granted      = gateway.Granted
	ClaimRequest = gateway.ClaimRequest
	ClaimReply   = gateway.Claimed
	Inquiry      = gateway.Inquiry
	Unsettled    = gateway.Unsettled
	Tip          = gateway.Tip
	Peer         = wire.Peer
	Location     = wire.Location
)

// An Authority answers one caller.
type Authority interface {
	gateway.Authority
	gateway.Setbacks
	Restraints
	History

	// Submit takes in roots, certificates, bindings, changes and decisions: all
	// of them or none. Each rests on its own signatures, whoever brings it.
	// A set with a head or a claim is only compared with the log, which freezes
	// if it has lost what that vouches for.
	Submit(ctx context.Context, statements *attest.Set) error
	// Propose takes in the caller's action.
	Propose(ctx context.Context, p *Proposal) (*Status, error)
	// Count spends an action that the actor's own host runs and that takes no grant.
	Count(ctx context.Context, action attest.ID) (*Status, error)
	// Note logs the actor's word that a reach was refused, or that a call ran.
	Note(ctx context.Context, n *Note) error

	// Attest takes in an attestation by the caller, or by a signer whom a
	// binding in force names for its predicate type.
	Attest(ctx context.Context, a *Attestation) (*Intake, error)

	// Status says where an action stands.
	Status(ctx context.Context, action attest.ID) (*Status, error)
	// Pending lists the actions that have one of [PendingConditions] and that
	// the caller may read, without their arguments.
	Pending(ctx context.Context) ([]*Status, error)
	// Work returns a work item.
	Work(ctx context.Context, id string) (*Work, error)
	// Lookup returns a few of the statements whose ids begin with these hex digits.
	Lookup(ctx context.Context, digits string) (*attest.Set, error)
	// Roster returns all that was ever published, for those who hold the root.
	Roster(ctx context.Context) (*Roster, error)
	// Excerpt is Roster for some keys. It has no bindings, and of each key only
	// the certificates that have not ended, the last, and the one that ends last.
	Excerpt(ctx context.Context, c *Concern) (*Roster, error)
	// Impact says what a revocation would do.
	Impact(ctx context.Context, r *Revocation) (*Impact, error)
	// Vouch returns the whole journal under a new head, with proofs of these leaves.
	Vouch(ctx context.Context, indexes []int64) (*attest.Set, error)
	// Head is Vouch with only as much of the journal as shows that the head counts.
	Head(ctx context.Context, indexes []int64) (*attest.Set, error)
	// Tile returns some hashes of the log's tree.
	Tile(ctx context.Context, t *Tile) ([]byte, error)
	// Witnessing says what the witnesses last answered.
	Witnessing(ctx context.Context, r *WitnessRequest) (*Witnessing, error)
	// Log returns a page of the log, from an index on.
	Log(ctx context.Context, from int64) (*LogPage, error)
	// Original returns an attestation or a trusted root that was taken in.
	Original(ctx context.Context, digest attest.ID) ([]byte, error)
	// Branches tells a probe where the next history of each branch begins.
	Branches(ctx context.Context) ([]Branch, error)
	// Reconcile logs a probe's history of a branch, and says what has no packet.
	Reconcile(ctx context.Context, history *attest.Set) (*Reconciled, error)

	// Announce says where the calling gateway or probe answers.
	Announce(ctx context.Context, url string) error
	// Locate returns what a gateway or a probe last announced.
	Locate(ctx context.Context, p *wire.Peer) (*wire.Location, error)
}

// A Gateway answers one caller.
type Gateway interface {
	// Plan completes an action's arguments by reading the target.
	Plan(ctx context.Context, r *PlanRequest) ([]byte, error)
	// Offers describes the MCP tools that an actor can reach through this gateway.
	Offers(ctx context.Context, r *OffersRequest) ([]Offer, error)
	Run(ctx context.Context, action attest.ID) (*gateway.Report, error)
	// Recover settles one action's claim now, or with no id every open claim.
	// It leaves alone a write that is still being made.
	Recover(ctx context.Context, only attest.ID) ([]*gateway.Report, error)
}

// A PlanRequest is an action that has yet to be signed.
type PlanRequest struct {
	Binding   attest.ID `json:"binding"`
	Tool      string    `json:"tool"`
	Arguments []byte    `json:"arguments"`
	Nonce     string    `json:"nonce"`
}

// A Proposal is a signed action and what it commits to.
type Proposal struct {
	Action    *attest.Set    `json:"action"`
	Arguments format.Opening `json:"arguments"`
	// Assumes is set by an actor who drafted from what it had learned earlier.
	// If that no longer holds, the answer is [attest.Conflict] and nothing is logged.
	Assumes *Assumption `json:"assumes,omitempty"`
}

// An Assumption is the journal, and the visit of the action's work to its stage.
type Assumption struct {
	Journal format.Tip `json:"journal"`
	Visit   attest.ID  `json:"visit,omitempty"`
}

// A Note is an event that only the actor saw.
type Note struct {
	Event  string        `json:"event"` // format.EventRefusal or format.EventResult
	Tool   string        `json:"tool"`
	Action attest.ID     `json:"action,omitempty"`
	Reason attest.Reason `json:"reason,omitempty"`
}

// The states of an action. Once it is sealed, its state is its outcome.
const (
	Waiting = "waiting"
	Ready   = "ready"
	Refused = "refused"
	Claimed = "claimed"
	Counted = "counted"
	// Released stands for an open outcome that people have closed.
	Released = "released"
)

// Status is where an action stands. Only Statements and Arguments can be
// checked; the rest is the authority's word.
type Status struct {
	Action attest.ID `json:"action"`
	// State is what the gate says, for a program to act on.
	State string `json:"state"`
	// Condition is the word for people, and one of [Conditions]. It is "refused"
	// only if an approver or doctrine refused, and not "ready" after a setback.
	Condition string `json:"condition,omitempty"`
	// Time is when it was claimed, counted, refused or revoked, or else proposed.
	Time format.Time `json:"time,omitzero"`
	// Setback is why its gateway last turned it back, while it is [Stalled].
	Setback *Setback `json:"setback,omitempty"`
	// Uncited are the decisions on a spent action that it does not rest on.
	Uncited []Decision `json:"uncited,omitempty"`
	// Obstacle is why it waits or is refused.
	Obstacle *attest.Error `json:"obstacle,omitempty"`
	// Bindings cover the action. The first is the one that admits it, or is nearest to.
	Bindings  []attest.ID       `json:"bindings"`
	Decisions []Decision        `json:"decisions"`
	Evidence  []format.Evidence `json:"evidence,omitempty"`
	Advice    []Advice          `json:"advice,omitempty"`
	// Identities are what the Sigstore certificates of that evidence say, by its digest. Lists leave them out.
	Identities map[attest.ID]cited.Identity `json:"identities,omitempty"`
	// Allowances are where the limits of those bindings would stand with the action.
	Allowances []Allowance `json:"allowances,omitempty"`
	// Failures word each required attestation whose signer's latest result is a failure.
	Failures []string `json:"failures,omitempty"`
	// Voided is the revocation that has since made the action's packet invalid.
	Voided *attest.Error `json:"voided,omitempty"`
	// Objections are what approvers have said against other proposals of the same thing.
	Objections []rules.Objection `json:"objections,omitempty"`
	// Approvers may decide, and have no approval that counts.
	Approvers []string  `json:"approvers"`
	Link      string    `json:"link,omitempty"`  // to its page in the inbox, while it waits; not in lists
	Visit     attest.ID `json:"visit,omitempty"` // that a new decision must name
	Dispatch  string    `json:"dispatch,omitempty"`
	Manifest  attest.ID `json:"manifest,omitempty"` // the latest
	// Seen is how what the probe last saw differs from the effect.
	Seen string `json:"seen,omitempty"`
	// Reported is set for a counted call whose actor has said how it went.
	Reported bool `json:"reported,omitzero"`
	// Failure is the code that the actor gave, if it said that the call failed.
	Failure attest.Reason `json:"failure,omitempty"`
	Release *Release      `json:"release,omitempty"`

	Statements *attest.Set     `json:"statements"`          // the action and its bindings
	Arguments  *format.Opening `json:"arguments,omitempty"` // if the caller may read them
	// Pruned is set in their place once the ledger no longer keeps them.
	Pruned bool `json:"pruned,omitzero"`
	// Next is set on the last action of a page if the list goes on: see [Page].
	Next string `json:"next,omitempty"`
}

// ErrPruned refuses what would need the arguments of an action that has lost them.
func ErrPruned(action attest.ID) error {
	return attest.NotFound.Errorf("the arguments of action %s were pruned: propose it anew, with its arguments", action.Short())
}

// Why returns what keeps the action from running, or last did, or else a zero error.
func (s *Status) Why() attest.Error {
	switch {
	case s.Obstacle != nil:
		return *s.Obstacle
	case s.Setback != nil:
		return *s.Setback.Cause
	}
	return attest.Error{}
}

// ObstacleOr returns what keeps the action from running, which says more than err, or else err.
func (s *Status) ObstacleOr(err error) error {
	if s.Obstacle != nil {
		return s.Obstacle
	}
	return err
}

// Spent reports whether the action has been claimed or counted.
func (s *Status) Spent() bool { return s.State != Waiting && s.State != Ready && s.State != Refused }

// Awaits reports whether the action waits for someone's decision.
func (s *Status) Awaits(approver string) bool {
	return s.State == Waiting && slices.Contains(s.Approvers, approver)
}

// Unsettled reports whether the action is claimed, and its outcome is neither final nor released.
func (s *Status) Unsettled() bool { return s.State == Claimed || s.State == format.Unresolved }

// Freed reports whether people have released the action, and nothing has overtaken their word.
func (s *Status) Freed() bool {
	return s.State == Released || s.State == Counted && s.Release != nil && s.Release.Done
}

// Landed reports whether a write took effect although people had released it.
func (s *Status) Landed() bool {
	return s.Release != nil && s.Release.Done && (s.State == format.Confirmed || s.State == format.Unobserved)
}

// A Release is people's word that a write will never land, as far as it has come.
type Release struct {
	By []rules.Releaser `json:"by"`
	// Done is set once the effect key was freed.
	Done bool `json:"done"`
	// Lacks is what it waits for until then.
	Lacks *attest.Error `json:"lacks,omitempty"`
	// Retry is a later attempt at the same effect.
	Retry attest.ID `json:"retry,omitempty"`
}

// A Decision is one that bears on an action or a work item.
type Decision struct {
	ID       attest.ID       `json:"id"`
	Binding  attest.ID       `json:"binding"`
	Approver string          `json:"approver"`
	Verdict  string          `json:"verdict"`
	Reason   string          `json:"reason,omitempty"`
	NotAfter format.Time     `json:"notAfter"`
	Standing format.Standing `json:"standing,omitzero"`
	Effects  int64           `json:"effects,omitzero"` // of a standing decision, so far
	Lapsed   *attest.Error   `json:"lapsed,omitempty"` // why it does not count
	// Time is when it was logged.
	Time format.Time `json:"time,omitzero"`
	// Replaced is set if its approver has since decided again, so that it no longer counts.
	Replaced bool `json:"replaced,omitzero"`
	// Work and BindingName are set by [History.Standing].
	Work        string `json:"work,omitempty"`
	BindingName string `json:"bindingName,omitempty"`
	// Allowances are where the limits of a standing decision stand.
	Allowances []Allowance `json:"allowances,omitempty"`
}

// Ends reports whether the decision has an end.
func (d Decision) Ends() bool {
	return d.Verdict == format.Admit || d.Verdict == format.Hold && d.NotAfter != format.Never
}

// Advice is an advisory scope's opinion. It never blocks.
type Advice struct {
	Owner   string `json:"owner"`
	Verdict string `json:"verdict"`
	Source  string `json:"source"` // a clause of doctrine, or a person
}

// Work is a work item, with the bindings of its stage.
type Work struct {
	ID string `json:"id"`
	rules.Work
	Bindings []WorkBinding `json:"bindings"`
}

// A WorkBinding is a binding in force, with its standing decisions.
type WorkBinding struct {
	ID         attest.ID   `json:"id"`
	Name       string      `json:"name"`
	Effects    int64       `json:"effects"`
	Allowances []Allowance `json:"allowances,omitempty"`
	Decisions  []Decision  `json:"decisions"`
}

// A Roster is every root, certificate and binding. It needs no head, so it is
// at hand when the keys that sign one have expired.
type Roster struct {
	Statements *attest.Set                 `json:"statements"`
	Fallen     map[attest.ID]*attest.Error `json:"fallen"` // why each that no longer stands does not
	Tip        format.Tip                  `json:"tip"`
	Epoch      attest.ID                   `json:"epoch,omitempty"`
	Frozen     string                      `json:"frozen,omitempty"` // the nonce that a restore must have
	Time       format.Time                 `json:"time"`
	Size       int64                       `json:"size"`            // of the log
	Last       format.Time                 `json:"last,omitzero"`   // when the log ends
	Shown      []*attest.Set               `json:"shown,omitempty"` // what a frozen ledger has been shown that it lost
	// Partial is set if it holds only the bindings in which the caller has a part.
	Partial bool `json:"partial,omitzero"`
	Used    Used `json:"used"`
}

// A Concern picks keys among those that have its role and its principal, where
// these are set. Besides those that it asks for, it picks the first that is
// current, or if none is then all, so that the caller can tell why.
type Concern struct {
	Role      format.Role `json:"role,omitempty"`
	Principal string      `json:"principal,omitempty"`
	All       bool        `json:"all,omitzero"`
	Keys      []attest.ID `json:"keys,omitempty"`
	// Due picks the keys that are in the last third of their last certificate,
	// if that lasts at least as many seconds as are given for its role.
	Due map[format.Role]int64 `json:"due,omitempty"`
}

// A RosterRequest asks for the whole roster, or for an excerpt.
type RosterRequest struct {
	Concern *Concern `json:"concern,omitempty"`
}

// Used names what a rename could lose.
type Used struct {
	Tools    []string `json:"tools"`    // that have taken an effect key
	Bindings []string `json:"bindings"` // that have had an effect
}

// Stands implements journal.Standing for the present, on the authority's word.
func (r *Roster) Stands(e *attest.Envelope, _ int64) error {
	if err := r.Fallen[e.ID()]; err != nil {
		return err
	}
	return nil
}

// A Revocation is one that has yet to be signed.
type Revocation struct {
	Target attest.ID   `json:"target"`
	Since  format.Time `json:"since,omitzero"`
	All    bool        `json:"all,omitzero"`
}

// Impact is what a revocation would do.
type Impact struct {
	Cutoff int64 `json:"cutoff"`
	// Voided are the effects whose packets would no longer be valid.
	Voided []Effect `json:"voided"`
	// Unreachable are the bindings whose approvers would no longer be enough.
	Unreachable []string `json:"unreachable"`
	// Vacant are the roles that no current key would hold.
	Vacant []format.Role `json:"vacant"`
	// Ends are the live approvals that rest on the target.
	Ends []Decision `json:"ends,omitempty"`
	// Unlisted counts those of them that the caller may not read.
	Unlisted int64 `json:"unlisted,omitzero"`
}

// An Effect is a claimed action.
type Effect struct {
	Action attest.ID   `json:"action"`
	Tool   string      `json:"tool"`
	Time   format.Time `json:"time"`
}

// AsError gives err its reason code, or returns nil for nil.
func AsError(err error) *attest.Error {
	if err == nil {
		return nil
	}
	return &attest.Error{Reason: attest.ReasonOf(err), Message: err.Error(), Waiting: attest.KindOf(err) == attest.Waiting}
}
