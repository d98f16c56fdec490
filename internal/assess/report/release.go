package report

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// releaseStory says who released an action, and what the log knows of its effect.
func releaseStory(r *verify.Release) string {
	var by []string
	for _, releaser := range r.By {
		name := releaser.Name
		if releaser.Reason != "" {
			name += " (" + releaser.Reason + ")"
		}
		by = append(by, name+" at "+stamp(releaser.Time))
	}
	text := fmt.Sprintf("Action %s was released by %s. ", r.Action.Short(), strings.Join(by, ", "))
	if r.Late {
		text += "After the release, " + fate(r.Attempt) + "."
	} else {
		text += "As the log stands, " + fate(r.Attempt) + "."
	}
	for _, retry := range r.Retries {
		text += fmt.Sprintf(" Action %s took the same effect key, and %s.", retry.Action.Short(), fate(*retry))
	}
	switch n := r.Effects(); {
	case n > 1:
		text += fmt.Sprintf(" That makes %d effects under one key, which the release allowed.", n)
	case n == 1 && !r.Landed() && r.Outcome != format.Failed:
		text += " If the released write landed too, the effect happened twice."
	}
	return text
}

func fate(a verify.Attempt) string {
	switch {
	case a.Outcome == format.Confirmed:
		return "the probe saw its effect"
	case a.Landed():
		return "the target said that it was done"
	case a.Outcome == format.Failed:
		return "it is recorded as failed"
	}
	return "nothing shows whether it landed"
}

func releasers(by []verify.Releaser) string {
	var names []string
	for _, r := range by {
		names = append(names, r.Name)
	}
	return strings.Join(names, ", ")
}
