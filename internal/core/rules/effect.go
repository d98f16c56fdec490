package rules

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// The attempts at one effect form a line. Under each of the effect's keys the
// state holds the latest attempt, and that one names the attempt before it.
// The line says who holds the key, and whom an observation can speak for.

// effectKeys returns the key that c's claim states, and then its other names.
func effectKeys(s State, c *chain.Chain) ([]attest.ID, error) {
	stated, err := gate.EffectKey(c.Tool, c.Action.Body)
	if err != nil || stated == "" {
		return nil, err
	}
	names := gate.EffectNames(c.Tool, c.Action.Body, namesOf(s, "tool", c.Action.Body.Tool))
	return append([]attest.ID{stated}, slices.DeleteFunc(names, func(k attest.ID) bool { return k == stated })...), nil
}

func latestAttempt(s State, k attest.ID) attest.ID { return attest.ID(s.Get(key("effect", k))) }

// attemptsFrom yields an attempt and then those before it under a key.
func attemptsFrom(s State, k, from attest.ID) iter.Seq[Action] {
	return func(yield func(Action) bool) {
		// Only a damaged or forced state has a loop.
		for seen := map[attest.ID]bool{}; from != "" && !seen[from]; {
			seen[from] = true
			a := ActionOf(s, from)
			if !yield(a) {
				return
			}
			from = a.Before[k]
		}
	}
}

// keysFree checks that no other action holds any key of c's effect.
func keysFree(s State, c *chain.Chain) error {
	for _, part := range c.Parts() {
		if err := keysFree(s, part); err != nil {
			return err
		}
	}
	all, err := effectKeys(s, c)
	if err != nil {
		return err
	}
	if !Upgraded(s) {
		all = all[:min(1, len(all))] // version 1 knew only the stated key
	}
	for _, k := range all {
		for a := range attemptsFrom(s, k, latestAttempt(s, k)) {
			// An attempt of which the state says nothing is not known to have ended.
			if a.EffectKey != "" || !a.Spent {
				return a.taken(c.Tool)
			}
		}
	}
	return nil
}

// taken says that a holds an effect, and what fits its outcome. Only a write
// that may never have landed is one to release.
func (a Action) taken(tool format.Tool) error {
	same, again := "with the same "+strings.Join(tool.EffectKey, " and "), "if another is wanted, propose it from the present state"
	if tool.Merges() {
		same, again = "on the same branch", "if this merge is still wanted, propose it again"
	}
	if a.Of != "" {
		same, again = "for the file "+a.Name, "leave that file out, as `countersign propose --rest-of "+a.Of.Short()+"` does"
	}
	switch id := a.action().Short(); {
	case a.Lost != "":
		return attest.EffectKeyTaken.Errorf("action %s came first, %s, in a part of the log that was lost: if the target shows that its write did not land, have the root run `countersign ledger release %s`", a.Lost.Short(), same, a.ID)
	case a.Outcome == format.Confirmed:
		return attest.EffectKeyTaken.Errorf("action %s came first, %s, and has taken effect: %s", id, same, again)
	case a.Outcome == format.Unobserved && a.Dispatch == format.Acknowledged:
		return attest.EffectKeyTaken.Errorf("action %s came first, %s, and its target said yes: %s", id, same, again)
	case a.Manifest == "" && !a.Counted:
		return attest.EffectKeyTaken.Errorf("action %s came first, %s, and is still under way: see how it ends with `countersign show %[1]s`", id, same)
	}
	return attest.EffectKeyTaken.Errorf("action %s came first, %s, and may or may not have landed: if it never will, have its approvers `countersign release` it, and this one can run", a.action().Short(), same)
}

// takeKeys puts a at the end of each line that its effect belongs to. What its
// probe will read has a line too, which anyone may join.
func (a *Action) takeKeys(s State, c *chain.Chain) {
	all, _ := effectKeys(s, c) // a forced claim that lacks a field takes none
	if len(all) > 0 {
		a.EffectKey = all[0]
		noteUse(s, UsedTools, c.Action.Body.Tool)
	}
	if c.Claim != nil && c.Tool.Probe != "" && !c.Tool.Files {
		all = append(all, gate.ObservationKey(c.Tool, c.Action.Body, a.EffectKey))
	}
	a.Before = make(map[attest.ID]attest.ID, len(all))
	for _, k := range all {
		a.Before[k] = cmp.Or(latestAttempt(s, k), a.ID)
		s.Set(key("effect", k), string(a.ID))
	}
}

// earlier yields the attempts before a, on each of its lines.
func (a Action) earlier(s State) iter.Seq[Action] {
	return func(yield func(Action) bool) {
		for _, k := range slices.Sorted(maps.Keys(a.Before)) {
			if a.Before[k] == a.ID {
				continue // it began this line
			}
			for other := range attemptsFrom(s, k, a.Before[k]) {
				if other.ID != a.ID && !yield(other) {
					return
				}
			}
		}
	}
}

// Retry returns a later attempt at a's effect that may have landed, or "".
func (a Action) Retry(s State) attest.ID {
	for _, k := range slices.Sorted(maps.Keys(a.Before)) {
		latest := latestAttempt(s, k)
		if latest == a.ID {
			continue
		}
		for other := range attemptsFrom(s, k, latest) {
			if other.ID == a.ID {
				break
			}
			if other.Outcome != format.Failed {
				return other.action()
			}
		}
	}
	for _, f := range a.files(s) {
		if retry := f.Retry(s); retry != "" && !f.final() {
			return retry
		}
	}
	return ""
}

// ReleasedAttempt returns a released attempt at c's effect that could still be found to
// have landed, or "". It is worth one more look before c is claimed.
func ReleasedAttempt(s State, c *chain.Chain) attest.ID {
	for _, part := range c.Parts() {
		if id := ReleasedAttempt(s, part); id != "" {
			return id
		}
	}
	all, _ := effectKeys(s, c)
	for _, k := range all {
		for a := range attemptsFrom(s, k, latestAttempt(s, k)) {
			if a.Released && a.Outcome == format.Unresolved && a.Retry(s) == "" {
				return a.action()
			}
		}
	}
	return ""
}

// Rival returns another attempt that could account for what a's probe sees, or
// "". The outcome is what the observation would make of a. One effect confirms
// one action: the one that the target acknowledged, or else the latest.
func (a Action) Rival(s State, dispatch, outcome string) attest.ID {
	acknowledged := dispatch == format.Acknowledged
	if retry := a.Retry(s); retry != "" && (!acknowledged || a.Manifest != "") {
		return retry
	}
	for other := range a.earlier(s) {
		if outcome == format.Confirmed && !acknowledged && other.landed() {
			return other.action()
		}
		// Until a target has acted on a write that it took, it shows the failure of the one before.
		if outcome == format.Failed && dispatch != format.Rejected && other.Dispatch != format.NotSent {
			return other.action()
		}
	}
	for _, f := range a.files(s) {
		if rival := f.Rival(s, f.Dispatch, outcome); rival != "" && !f.final() {
			return rival
		}
	}
	return ""
}

// landed reports whether a has had its effect, or has the first claim to one.
func (a Action) landed() bool {
	if a.Released || a.Undone || a.Outcome == format.Failed {
		return a.Outcome == format.Confirmed && !a.Undone
	}
	return a.Outcome == format.Confirmed || a.Dispatch == format.Acknowledged || a.Manifest == ""
}
