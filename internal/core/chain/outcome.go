package chain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Sight is how what a probe saw compares with the effect. It is also the
// letter that an observation has for a file of a set.
type Sight byte

// The sights.
const (
	NoSight Sight = 0
	AllMet  Sight = 'y'
	SomeMet Sight = 'p'
	NoneMet Sight = 'n'
	Failure Sight = 'f' // a value that the binding calls final
)

// SightOf compares observed fields with what c's tool expects.
func (c *Chain) SightOf(observed map[string]string) Sight {
	switch differences := len(c.differences(observed)); {
	case differences == 0:
		return AllMet
	case c.finalFailure(observed) != "":
		return Failure
	case differences == len(c.Tool.Expect):
		return NoneMet
	}
	return SomeMet
}

func (c *Chain) sight() Sight {
	if c.Observation == nil {
		return NoSight
	}
	return c.SightOf(c.Observation.Body.Fields)
}

// Outcome returns what a dispatch record and the observation add up to.
func (c *Chain) Outcome(dispatch string) string {
	if c.Tool.Files {
		return outcomeOfSet(c.Files(dispatch))
	}
	return c.outcome(dispatch, c.sight())
}

// outcome is that of one write. Once it may have reached a target that has a
// probe, only the probe says that it failed.
func (c *Chain) outcome(dispatch string, sight Sight) string {
	rejected := dispatch == format.Rejected
	if dispatch == format.NotSent || rejected && (c.Tool.Probe == "" || c.believesRejection()) {
		return format.Failed
	}
	if c.Tool.Probe == "" {
		return format.Unobserved
	}
	if sight == AllMet {
		return format.Confirmed
	}
	// A part of the effect is no absence of it, whatever the target answered.
	if sight == Failure || rejected && sight == NoneMet {
		return format.Failed
	}
	return format.Unresolved
}

// believesRejection reports whether c's manifest is of version 1, in which a
// rejection was final without a probe's look.
func (c *Chain) believesRejection() bool {
	return c.Manifest != nil && format.VersionOf(c.Manifest) == 1
}

// FailsOnWord reports whether a dispatch record is what makes the outcome
// failed, so that it rests on the word of whoever made the write.
func (c *Chain) FailsOnWord(dispatch string) bool {
	if c.Tool.Files {
		return slices.ContainsFunc(c.Files(dispatch), func(f File) bool { return f.OnWord })
	}
	return c.onWord(dispatch, c.sight())
}

func (c *Chain) onWord(dispatch string, sight Sight) bool {
	return c.outcome(dispatch, sight) == format.Failed && c.outcome(format.DispatchUnknown, sight) != format.Failed
}

// finalFailure returns the observed field whose value the binding calls a
// final failure, or "".
func (c *Chain) finalFailure(observed map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(c.Tool.Failure)) {
		if got, seen := observed[name]; seen && slices.Contains(c.Tool.Failure[name], got) {
			return name
		}
	}
	return ""
}

// differences words each expectation that observed fields do not meet.
func (c *Chain) differences(observed map[string]string) (differences []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Tool.Expect)) {
		expect := c.Tool.Expect[name]
		want, known := expect.Literal, true
		if expect.Field != "" {
			want, known = c.Action.Body.Fields[expect.Field]
		}
		got, seen := observed[name]
		switch {
		case !known:
			differences = append(differences, fmt.Sprintf("%s should equal the field %s, which the action lacks", name, expect.Field))
		case !seen:
			differences = append(differences, fmt.Sprintf("%s should be %.200q, and is absent", name, want))
		case got != want:
			differences = append(differences, fmt.Sprintf("%s should be %.200q, and is %.200q", name, want, got))
		}
	}
	return differences
}

// A Finding is an outcome, with what the probe saw if that was not the effect.
type Finding struct {
	Outcome  string
	Dispatch string
	Seen     string // empty if no probe has looked
}

// Finding returns what c's manifest concludes.
func (c *Chain) Finding() Finding {
	return Finding{c.Manifest.Body.Outcome, c.Manifest.Body.Dispatch, c.Seen()}
}

// Seen says how the observation differs from the effect. It returns "" if it
// does not, or if there is none.
func (c *Chain) Seen() string {
	if c.Tool.Files {
		return c.seenOfSet()
	}
	if sight := c.sight(); sight == NoSight || sight == AllMet {
		return ""
	}
	fields := c.Observation.Body.Fields
	if name := c.finalFailure(fields); name != "" {
		return fmt.Sprintf("%s is %.200q, which the policy calls a final failure", name, fields[name])
	}
	if len(fields) == 0 {
		return "nothing of the effect is there"
	}
	return strings.Join(c.differences(fields), "; ")
}

// Err returns nil for a confirmed effect, and otherwise says what is known.
func (f Finding) Err() error {
	switch {
	case f.Outcome == format.Confirmed:
		return nil
	case f.Outcome == format.Unobserved:
		return attest.OutcomeUnobserved.Errorf("the tool has no probe, so only the gateway's word (%s) says what happened", f.Dispatch)
	case f.Outcome == format.Failed && f.Dispatch == format.NotSent:
		return attest.OutcomeFailed.Errorf("the gateway says that it never sent the write (%s)", f.Dispatch)
	case f.Outcome == format.Failed && f.Seen == "":
		return attest.OutcomeFailed.Errorf("the target said that it did nothing (%s); that is its word, and no probe has looked", f.Dispatch)
	case f.Outcome == format.Failed:
		return attest.OutcomeFailed.Errorf("the write failed (%s), and the probe found that %s", f.Dispatch, f.Seen)
	case f.Seen == "":
		return attest.OutcomeUnresolved.Errorf("no observation speaks for this write (%s), so it may or may not have landed", f.Dispatch)
	}
	return attest.OutcomeUnresolved.Errorf("the write (%s) is not confirmed: the probe found that %s", f.Dispatch, f.Seen)
}
