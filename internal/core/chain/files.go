package chain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// A File is one file of a set, with what came of it.
type File struct {
	format.File
	Dispatch, Outcome string
	Sight             Sight
	OnWord            bool // as in [Chain.FailsOnWord]
}

// listed returns nothing for a set that cannot be read, which [Chain.CheckAction] refuses.
func (c *Chain) listed() []format.File {
	files, _ := gate.Files(c.Tool, c.Action.Body)
	return files
}

// Files returns what a dispatch record and the observation say of each file of c's set.
func (c *Chain) Files(dispatch string) []File {
	listed, letters := c.listed(), ""
	if c.Observation != nil {
		letters = c.Observation.Body.Fields[format.FilesField]
	}
	legible := len(letters) == len(listed) && strings.Trim(letters, "ypnf") == ""
	var files []File
	for i, one := range listed {
		f := File{File: one, Dispatch: dispatch}
		if place := int64(i + 1); place < c.StoppedAt {
			f.Dispatch = format.Acknowledged
		} else if place > c.StoppedAt && c.StoppedAt > 0 {
			f.Dispatch = format.NotSent
		}
		if legible {
			f.Sight = Sight(letters[i])
		}
		f.Outcome, f.OnWord = c.outcome(f.Dispatch, f.Sight), c.onWord(f.Dispatch, f.Sight)
		files = append(files, f)
	}
	return files
}

// outcomeOfSet returns the outcome that all the files share. Half a set has none.
func outcomeOfSet(files []File) string {
	if len(files) == 0 || slices.ContainsFunc(files, func(f File) bool { return f.Outcome != files[0].Outcome }) {
		return format.Unresolved
	}
	return files[0].Outcome
}

// Settled reports whether c's manifest leaves nothing for another look to find.
func (c *Chain) Settled() bool {
	m := c.Manifest.Body
	return m.Outcome != format.Unresolved ||
		c.Tool.Files && !slices.ContainsFunc(c.Files(m.Dispatch), func(f File) bool { return f.Outcome == format.Unresolved })
}

// seenOfSet is [Chain.Seen] for a set.
func (c *Chain) seenOfSet() string {
	files := c.Files(format.DispatchUnknown)
	missing := slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Sight == AllMet })
	if len(missing) == 0 || missing[0].Sight == NoSight {
		return ""
	}
	return fmt.Sprintf("the target has %d of the %d files as approved, and not %s", len(files)-len(missing), len(files), missing[0].Name)
}

// Parts returns, for each file of c's set, a chain whose tool and fields are
// that file's alone. They say what to write, read and hold, and prove nothing.
func (c *Chain) Parts() (parts []*Chain) {
	if !c.Tool.Files {
		return nil
	}
	tool := gate.FileTool(c.Tool)
	for _, f := range c.listed() {
		action, body := *c.Action, *c.Action.Body
		action.Body, body.Fields = &body, gate.FileFields(body.Fields, f)
		parts = append(parts, &Chain{Action: &action, Binding: c.Binding, Tool: tool, Claim: c.Claim})
	}
	return parts
}

// EvidenceByFile returns c's evidence, and what is cited for a set once more for each of its files.
func (c *Chain) EvidenceByFile() []format.Evidence {
	all, files := slices.Clone(c.Evidence), c.listed()
	for _, r := range c.Binding.Body.Evidence {
		if !gate.OfEachFile(c.Tool, r) || len(c.Evidence) == 0 {
			continue
		}
		for _, f := range files {
			all = append(all, format.Evidence{PredicateType: r.PredicateType, Signer: r.Signer, Subject: string(f.Digest)})
		}
	}
	return all
}
