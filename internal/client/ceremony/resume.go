package ceremony

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Loss is what some evidence shows that a ledger once held and now lacks.
type Loss struct {
	// Revocations and Claims are taken back when the ledger resumes.
	Revocations []format.Change
	Claims      []Claim
	// Entries are the journal's others, which the root must make again.
	Entries []*format.Entry
	// Size is the most leaves that the log is known to have had.
	Size int64
	// Unseen counts the lost entries of the journal that nothing at hand shows. A
	// packet holds only those that bear on it, and any other may be a revocation.
	Unseen int64
}

// A Claim is a lost one. It has no keys if its tool names none, or if it is known to have failed.
type Claim struct {
	format.LostClaim
	Tool string // if its action is at hand
	Time format.Time
}

// Lost compares the ledger with journals, packets and what gateways remember.
// A head or a claim that no key under the pinned root signed is an error.
func (c *Ceremony) Lost(ctx context.Context, a api.Authority, evidence []*attest.Set) (*Loss, error) {
	all := attest.NewSet(slices.Collect(c.Statements.All())...)
	for _, set := range evidence {
		if err := all.Merge(set); err != nil {
			return nil, err
		}
	}
	roots, err := keys.OpenRoots(c.rootID, all)
	if err != nil {
		// A root that was lost may have been rotated another way since.
		roots = c.Roots
	}
	s := &survey{Ceremony: c, authority: a, roots: roots, all: all, met: map[attest.ID]bool{}}
	for _, e := range signed.OfKind(all, format.KindHead) {
		if err := s.head(ctx, e.ID()); err != nil {
			return nil, err
		}
	}
	s.loss.Unseen = max(0, s.longest-c.State.Tip.Length-int64(len(s.loss.Revocations)+len(s.loss.Entries)))
	s.index()
	for _, e := range signed.OfKind(all, format.KindClaim) {
		if err := s.claim(ctx, e.ID()); err != nil {
			return nil, err
		}
	}
	return &s.loss, nil
}

// A survey is one call of [Ceremony.Lost].
type survey struct {
	*Ceremony
	authority api.Authority
	roots     *keys.Roots
	all       *attest.Set
	met       map[attest.ID]bool // entries, by their statement
	tools     map[string][]format.Tool
	failed    map[attest.ID]bool // claims
	longest   int64              // of the journals
	loss      Loss
}

func (s *survey) holds(ctx context.Context, id attest.ID) (bool, error) {
	if s.Find(id) != nil {
		return true, nil
	}
	found, err := s.authority.Lookup(ctx, id.Hex())
	return err == nil && found.Find(id) != nil, err
}

func (s *survey) head(ctx context.Context, id attest.ID) error {
	head, err := signed.Open[format.Head](s.roots, s.all, id)
	if err != nil {
		return fmt.Errorf("head %s is not of this ledger: %w", id.Short(), err)
	}
	s.loss.Size = max(s.loss.Size, head.Body.Checkpoint.Size)
	entries := journal.Trace(format.LinesOf(s.all), head.Body.Journal, 0)
	var known []*format.Entry
	for _, e := range entries {
		known = append(known, e.Entry)
	}
	if int64(len(known)) < head.Body.Journal.Length {
		if part, err := journal.OpenPart(head.Body, format.LinesOf(s.all)); err == nil {
			known = append(part.Entries, known...)
		} else if !s.shown(id) {
			return attest.JournalIncomplete.Errorf("the journal under head %s lacks an entry, or one was altered, so it may hide a revocation: give a whole copy", id.Short())
		}
	}
	s.longest = max(s.longest, head.Body.Journal.Length)
	for _, e := range known {
		if err := s.entry(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// shown reports whether the authority was shown a head. Anyone can do that, so
// a part that they left out must not keep the root from resuming.
func (s *survey) shown(head attest.ID) bool {
	return slices.ContainsFunc(s.State.Shown, func(set *attest.Set) bool { return set.Find(head) != nil })
}

func (s *survey) entry(ctx context.Context, e *format.Entry) error {
	if s.met[e.ID] {
		return nil
	}
	s.met[e.ID] = true
	if held, err := s.holds(ctx, e.ID); held || err != nil {
		return err
	}
	if e.Op != format.OpRevoke {
		s.loss.Entries = append(s.loss.Entries, e)
		return nil
	}
	change := format.Change{Op: e.Op, Target: e.Target, Reason: e.Reason, All: e.Cutoff == 0}
	if e.Cutoff > 0 && e.Cutoff < e.Index {
		// It reaches back, so it must void the same leaves as before, if the log still has them.
		page, err := s.authority.Log(ctx, e.Cutoff)
		if err != nil {
			return err
		}
		if len(page.Leaves) > 0 {
			change.Since = page.Leaves[0].Time
		}
	}
	s.loss.Revocations = append(s.loss.Revocations, change)
	return nil
}

// index finds every definition of each tool, and the claims that are known to have failed.
func (s *survey) index() {
	s.tools, s.failed = map[string][]format.Tool{}, map[attest.ID]bool{}
	for _, e := range signed.OfKind(s.all, format.KindBinding) {
		if b, err := signed.Open[format.Binding](s.roots, s.all, e.ID()); err == nil {
			for name, tool := range b.Body.Tools {
				s.tools[name] = append(s.tools[name], tool)
			}
		}
	}
	for _, e := range signed.OfKind(s.all, format.KindReceipt) {
		if c, err := chain.OpenReceipt(s.roots, s.all, e.ID()); err == nil && c.Manifest.Body.Outcome == format.Failed {
			s.failed[c.Claim.ID()] = true
		}
	}
}

func (s *survey) claim(ctx context.Context, id attest.ID) error {
	if held, err := s.holds(ctx, id); held || err != nil {
		return err
	}
	claim, err := signed.Open[format.Claim](s.roots, s.all, id)
	if err != nil {
		return fmt.Errorf("claim %s is not of this ledger: %w", id.Short(), err)
	}
	body := claim.Body
	s.loss.Size = max(s.loss.Size, body.Index+1)
	lost := Claim{LostClaim: format.LostClaim{Action: body.Action, Claim: id}, Time: body.Time}
	var action *format.Action
	if e := s.all.Find(body.Action); e != nil { // the claim vouches for it by its hash
		action, _ = format.Decode[format.Action](e)
	}
	if action != nil {
		lost.Tool = action.Tool
	}
	if body.EffectKey != "" && !s.failed[id] {
		lost.Keys = s.keys(body.EffectKey, action)
	}
	s.loss.Claims = append(s.loss.Claims, lost)
	return nil
}

// keys returns the key that a claim states, and then those of its other names that can be told.
func (s *survey) keys(stated attest.ID, action *format.Action) []attest.ID {
	all, listed := []attest.ID{stated}, map[attest.ID]bool{stated: true}
	if action == nil {
		return all
	}
	tools := s.tools[action.Tool]
	if len(tools) == 0 {
		// The rename that gave the tool this name was lost too, so it may be any with such a key.
		for _, name := range slices.Sorted(maps.Keys(s.tools)) {
			tools = append(tools, s.tools[name]...)
		}
	}
	for _, tool := range tools {
		if key, _ := gate.EffectKey(tool, action); key != stated {
			continue
		}
		toolNames := append([]string{action.Tool}, tool.Formerly...)
		names := gate.EffectNames(tool, action, toolNames)
		files, _ := gate.Files(tool, action) // a set that cannot be read was never claimed
		for _, f := range files {
			names = append(names, gate.EffectNames(gate.FileTool(tool), &format.Action{Fields: gate.FileFields(action.Fields, f)}, toolNames)...)
		}
		for _, name := range names {
			if !listed[name] {
				all, listed[name] = append(all, name), true
			}
		}
	}
	return all
}

// claimsPerChange keeps a change well within the size of a statement.
// A claim with more keys, as that of a set has, takes a change of its own.
const claimsPerChange, keysOfOneWrite = 1000, 10

// Resume drafts what takes a loss back, and the restore that must follow it.
func (c *Ceremony) Resume(loss *Loss) error {
	changes := slices.Clone(loss.Revocations)
	var keyed []format.LostClaim
	for _, claim := range loss.Claims {
		if len(claim.Keys) > keysOfOneWrite {
			changes = append(changes, format.Change{Op: format.OpRetake, Target: c.State.Tip.Hash, Lost: []format.LostClaim{claim.LostClaim}})
		} else if len(claim.Keys) > 0 {
			keyed = append(keyed, claim.LostClaim)
		}
	}
	for some := range slices.Chunk(keyed, claimsPerChange) {
		changes = append(changes, format.Change{Op: format.OpRetake, Target: c.State.Tip.Hash, Lost: some})
	}
	return c.restore(changes, 0)
}

func (c *Ceremony) restore(first []format.Change, clock format.Time) error {
	restore := format.Change{Op: format.OpRestore, Target: c.State.Tip.Hash, Nonce: c.State.Frozen, Clock: clock}
	for _, change := range first {
		if err := c.Change(change); err != nil {
			return err
		}
		restore.After = append(restore.After, c.drafts[len(c.drafts)-1].ID())
	}
	return c.Change(restore)
}
