package rules

import (
	"iter"
	"strconv"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// Each file of a set is an attempt of its own, with its own keys and outcome.
// So half a set holds the files that landed or may have, and no others.

func (a Action) fileID(i int) attest.ID {
	return format.SumStrings([]string{"file", string(a.ID), strconv.Itoa(i)})
}

// files yields the attempts at the files of a's set, in its order.
func (a Action) files(s State) iter.Seq2[int, Action] {
	return func(yield func(int, Action) bool) {
		for i := range a.Files {
			if !yield(i, ActionOf(s, a.fileID(i))) {
				return
			}
		}
	}
}

// action returns the id by which people know an attempt.
func (a Action) action() attest.ID {
	if a.Of != "" {
		return a.Of
	}
	return a.ID
}

// takeFiles starts an attempt at each file of c's set.
func (a *Action) takeFiles(s State, c *chain.Chain) {
	for i, part := range c.Parts() {
		f := Action{ID: a.fileID(i), Of: a.ID, Name: part.Action.Body.Fields[format.FileNameField], Spent: true, Counted: a.Counted}
		f.takeKeys(s, part)
		f.save(s)
		a.Files++
	}
}

// checkNoRivalFile is [Action.checkNoRival] for each file.
func (a Action) checkNoRivalFile(s State, c *chain.Chain) error {
	said := c.Files(c.Manifest.Body.Dispatch)
	for i, f := range a.files(s) {
		if err := f.unrivalled(s, said[i].Dispatch, said[i].Outcome, said[i].OnWord); err != nil {
			return err
		}
	}
	return nil
}

// noteFiles takes in what a manifest says of each file. What was final stays so.
func (a *Action) noteFiles(s State, c *chain.Chain) {
	said, parts := c.Files(c.Manifest.Body.Dispatch), c.Parts()
	a.StoppedAt, a.Settled = c.StoppedAt, a.Files > 0 && c.Settled()
	for i, f := range a.files(s) {
		if !f.final() {
			f.conclude(s, parts[i], c.Manifest.ID(), said[i].Dispatch, said[i].Outcome)
			f.save(s)
		}
	}
}

func (a Action) final() bool { return a.Outcome == format.Confirmed || a.Outcome == format.Failed }

// free releases a's keys, and those of its files that are in doubt. Where there
// is no probe, a file that was acknowledged before the set stopped is in none.
func (a *Action) free(s State) {
	a.Released, a.EffectKey = true, ""
	for _, f := range a.files(s) {
		if taken := f.Outcome == format.Unobserved && f.Dispatch == format.Acknowledged && a.StoppedAt > 0; !taken && !f.final() {
			f.free(s)
			f.save(s)
		}
	}
}
