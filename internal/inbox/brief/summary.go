package brief

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
)

// Label is the state in a word or two, telling apart the reasons to wait.
func (b *Brief) Label() string {
	if b.Voided {
		return b.State + ", voided"
	}
	if b.Landed {
		return "landed after release"
	}
	if b.State == api.Waiting {
		switch b.obstacle {
		case attest.ActionHeld:
			return "held"
		case attest.ActionEscalated:
			return "escalated"
		case attest.EvidenceMissing:
			return "needs evidence"
		}
	}
	return b.State
}

// Routine reports whether it only waits for approvals, so that
// [Brief.Situation] adds nothing to [Brief.Awaited].
func (b *Brief) Routine() bool { return b.obstacle == attest.ApprovalMissing && len(b.Awaited) > 0 }

// Progress counts the approvals of an action that waits for several, or is "".
func (b *Brief) Progress() string {
	approvers := map[string]bool{}
	for _, d := range b.Decisions {
		if d.Verdict == format.Admit && d.Lapsed == nil && d.Binding == b.binding {
			approvers[d.Approver] = true
		}
	}
	if b.State != api.Waiting && b.State != api.Stranded || b.threshold < 2 {
		return ""
	}
	return fmt.Sprintf("%d of %d approvals", len(approvers), b.threshold)
}

// Grave reports whether the action's class is among those that always take a grant.
func (b *Brief) Grave() bool { return format.Consequential(b.Class) }

// Fields puts an action's fields on one line. A merge's commits and tree are left for its own page.
func Fields(r *client.Review) string {
	fields := maps.Clone(r.Action.Body.Fields)
	if r.Tool().Merges() {
		maps.DeleteFunc(fields, func(_, value string) bool { return len(value) >= 40 && strings.Trim(value, "0123456789abcdef") == "" })
	}
	return cmp.Or(gist(fields), "-")
}

// describeSet sums up a list of files, or returns "" for any other text.
func describeSet(list string) string {
	files, err := format.ParseFiles(list)
	if err != nil {
		return ""
	}
	var size int64
	for _, f := range files {
		size = min(size+f.Size, format.MaxWhole)
	}
	return english.Count(len(files), "file") + " of " + english.Count(size, "byte")
}

// gist tells an action from others of its tool, in a list.
func gist(fields map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := []rune(fields[name])
		if set := describeSet(fields[name]); set != "" && name == format.FilesField {
			value = []rune(set)
		}
		if most := 80; len(value) > most {
			value = append(value[:most], '…')
		}
		parts = append(parts, fmt.Sprintf("%s=%s", name, string(value)))
	}
	return strings.Join(parts, " ")
}
