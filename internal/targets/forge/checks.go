package forge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
)

// A run is one report of a check on a commit.
type run struct {
	check
	id      int64     // a later report has a higher one
	started time.Time // zero if it has not, or the forge does not say
	state   string
}

// replaces reports whether r is newer than old by all that is known of both.
// An app can start an old run again, and then neither replaces the other.
func (r run) replaces(old run) bool {
	return r.id > old.id && (r.started.IsZero() || !r.started.Before(old.started))
}

// newest returns the runs of a check that no other replaces.
func newest(runs []run, c check) (kept []run) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return r.check != c })
	for _, old := range runs {
		if !slices.ContainsFunc(runs, func(r run) bool { return r.replaces(old) }) {
			kept = append(kept, old)
		}
	}
	return kept
}

var unfinished = []string{"pending", "queued", "in_progress", "waiting", "requested"}

// passedBy returns nil if the newest run of each required check succeeded. Only
// success passes: a skipped check tested nothing, and an unknown state may mean anything.
func (s *spec) passedBy(runs []run, commit string) error {
	var failed, pending []string
	for _, c := range s.all() {
		deciding := newest(runs, c)
		if len(deciding) == 0 {
			pending = append(pending, fmt.Sprintf("%s is not reported", c))
		}
		for _, r := range deciding {
			if slices.Contains(unfinished, r.state) {
				pending = append(pending, fmt.Sprintf("%s is %s", c, r.state))
			} else if r.state != "success" {
				failed = append(failed, fmt.Sprintf("%s is %.40q", c, r.state))
			}
		}
	}
	switch {
	case len(failed) > 0:
		return ChecksFailed.Errorf("on %.12s, %s", commit, strings.Join(failed, ", "))
	case len(pending) > 0:
		return &attest.Error{Reason: ChecksPending, Waiting: true, Message: fmt.Sprintf("on %.12s, %s", commit, strings.Join(pending, ", "))}
	}
	return nil
}
