package conformance

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	f "github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

func (w *world) tree() journal.Tree { return journal.NewTree(w.entries...) }

// trail is short, so that a case can get out of its reach.
func (w *world) trail() (trail []byte) {
	for _, e := range w.entries[max(0, len(w.entries)-7) : len(w.entries)-1] {
		trail = append(trail, get(hex.DecodeString(f.Sum(e.Line).Hex()))[:8]...)
	}
	return trail
}

func (w *world) journalLines(names []string) (lines []string) {
	set := new(attest.Set)
	if w.small {
		for _, name := range names {
			if !slices.Contains(w.uncovered, name) && !strings.HasPrefix(name, "stranger") {
				set.Add(w.named[name])
			}
		}
		w.tree().Prove(set, func(n int64) []byte { return w.entries[n].Line })
	} else {
		for _, e := range w.entries {
			f.LinesOf(set).Add(e.Line)
		}
	}
	if w.witnessed != nil {
		f.LinesOf(set).Cosigned = w.witnessed.lines
	}
	for _, line := range f.LinesOf(set).Encode() {
		lines = append(lines, string(line))
	}
	return lines
}

// strangers adds entries that bear on no packet.
func (w *world) strangers(n int) {
	for range n {
		w.revoke(f.Sum(fmt.Append(nil, "stranger ", w.size)))
	}
}

func small(steps ...func(*world)) func(*world) {
	return func(w *world) {
		all(steps...)(w)
		w.small, w.version2[f.KindHead] = true, true
		first := w.before["action"]
		w.before["action"] = func() {
			if w.strangers(20); first != nil {
				first()
			}
		}
	}
}

func before(stage string, step func(*world)) func(*world) {
	return func(w *world) { w.before[stage] = func() { step(w) } }
}

func onceMade(step func(*world)) func(*world) { return before("verify", step) }

func uncovered(names ...string) func(*world) { return func(w *world) { w.uncovered = names } }

const excerptType = "urn:countersign:excerpt:v1"

func (w *world) excerpt() string {
	return w.packet[slices.IndexFunc(w.packet, func(line string) bool { return strings.Contains(line, excerptType) })]
}

func inExcerpt(old, with string) func(*world) {
	return onceMade(func(w *world) {
		w.packet = append(without(w.packet, excerptType), strings.Replace(w.excerpt(), old, with, 1))
	})
}

func excerpts() []recipe {
	revokeAlice := func(w *world) { w.revokeFrom(w.key("alice").Key.ID(), 0) }
	revoked := before("head", revokeAlice)
	// The excerpt is the one that the packet would have had before the revocation.
	staleExcerpt := func(w *world) {
		var old []string
		w.before["head"] = func() { old = w.journalLines(w.order); revokeAlice(w) }
		w.then(func() { w.packet = slices.Concat(without(without(w.packet, excerptType), `"op":"`), old) })
	}
	neighbour := before("head", func(w *world) { w.revokeFrom(attest.ID(string(w.id("action"))[:60]+"00000000000"), 0) })
	misfiled := func(w *world) {
		w.rewrite["entry:alice"] = func(line []byte) []byte {
			return []byte(strings.Replace(string(line), `"certificate"`, `"retire"`, 1))
		}
	}
	marked := func(since int, forked bool) func(*world) {
		return before("head", func(w *world) {
			if forked {
				w.aside(func() { w.revoke(other); w.remember(1) })
			} else {
				w.remember(1)
			}
			w.strangers(since)
		})
	}
	return []recipe{
		{"excerpt-plain", "", small()},
		{"excerpt-with-a-whole-journal", "", small(onceMade(func(w *world) { w.strangers(1); w.export("journal") }))},
		{"excerpt-outdated-by-a-journal", attest.Revoked, small(onceMade(func(w *world) { revokeAlice(w); w.export("journal") }))},
		{"excerpt-revoked", attest.Revoked, small(revoked)},
		{"excerpt-revoked-afterwards", "", small(before("head", func(w *world) { w.revoke(w.key("alice").Key.ID()) }))},
		{"excerpt-principal-revoked", attest.Revoked, small(before("head", func(w *world) { w.revokeFrom(f.PrincipalID("bob"), 0) }))},
		{"excerpt-revocation-dropped", attest.JournalIncomplete, small(revoked, onceMade(func(w *world) { w.packet = without(w.packet, `"op":"revoke"`) }))},
		{"excerpt-revocation-left-uncovered", attest.ProofMissing, small(revoked, uncovered("alice"))},
		{"excerpt-from-before-the-revocation", attest.JournalIncomplete, small(staleExcerpt)},
		{"excerpt-dropped", attest.JournalIncomplete, small(onceMade(func(w *world) { w.packet = without(w.packet, excerptType) }))},
		{"excerpt-leaves-out-the-binding", attest.ProofMissing, small(uncovered("binding"))},
		{"excerpt-leaves-out-the-heads-key", attest.HeadRevoked, small(uncovered("journal"))},
		{"excerpt-in-two-parts", "", small(uncovered("alice"), onceMade(func(w *world) {
			w.uncovered = nil
			w.packet = append(w.packet, w.journalLines([]string{"alice"})...)
		}))},
		{"excerpt-beside-a-false-one", "", small(onceMade(func(w *world) {
			w.packet = append([]string{`{"buckets":[],"hashes":[],"shape":"e","type":"` + excerptType + `"}`}, w.packet...)
		}))},
		{"excerpt-with-a-letter-to-spare", attest.JournalIncomplete, small(inExcerpt(`","type"`, `e","type"`))},
		{"excerpt-with-a-bucket-to-spare", attest.JournalIncomplete, small(inExcerpt(`]],"hashes"`, `],[]],"hashes"`))},
		{"excerpt-calls-a-subtree-empty", attest.JournalIncomplete, small(inExcerpt(`"shape":"nn`, `"shape":"ne`))},
		{"excerpt-with-another-member", attest.JournalIncomplete, small(inExcerpt(`{`, `{"a":1,`))},
		{"excerpt-shares-a-bucket", "", small(neighbour)},
		{"excerpt-entry-misfiled", attest.JournalForked, small(misfiled)},
		{"excerpt-not-published", attest.NotPublished, small(func(w *world) { w.unlisted["bob"] = true })},
		{"excerpt-binding-replaced", attest.BindingRetired, small(before("claim", func(w *world) { w.publish("binding#2", w.id("binding")) }))},
		{"excerpt-binding-retired", attest.BindingRetired, small(before("claim", func(w *world) { w.change(f.OpRetire, w.id("binding"), 0, "") }))},
		{"excerpt-cut-off-by-a-restore", attest.VoidedByRestore, small(before("claim", func(w *world) { w.change(f.OpRestore, "", 0, "") }))},
		{"excerpt-after-a-restore", "", small(before("action", func(w *world) { w.epoch = w.change(f.OpRestore, "", 0, "") }))},
		{"excerpt-heads-key-revoked", attest.HeadRevoked, small(before("head", func(w *world) { w.revoke(w.key("journal").Key.ID()) }))},
		{"excerpt-rotation-withheld", attest.JournalIncomplete, small(before("head", func(w *world) { w.newRoot("root#2", "root#2") }), dropped("root#2"))},
		{"excerpt-claim-saw-more", attest.JournalRolledBack, small(edit("claim", func(c *f.Claim) { c.Journal.Length++ }))},
		{"excerpt-claim-saw-another", attest.JournalForked, small(edit("claim", func(c *f.Claim) { c.Journal.Hash = other }), before("head", func(w *world) { w.strangers(6) }))},
		{"excerpt-claim-out-of-reach", "", small(before("head", func(w *world) { w.strangers(7) }))},
		{"excerpt-state-extended", "", small(marked(6, false))},
		{"excerpt-state-forked", attest.JournalForked, small(marked(3, true))},
		{"excerpt-state-out-of-reach", attest.JournalIncomplete, small(marked(7, false))},
		{"excerpt-under-a-v1-head", attest.Unsupported, all(small(), func(w *world) { w.version2[f.KindHead] = false })},
		{"excerpt-trail-cut", attest.JournalMissing, small(text("head", `"trail":"`, `"trail":"AAAA`))},
	}
}

func TestExcerptsAdmitNothingThatTheWholeJournalRefuses(t *testing.T) {
	verdict := func(r recipe, inExcerpts bool) verify.Verdict {
		w := newWorld()
		r.apply(w)
		w.small, w.version2[f.KindHead] = inExcerpts, inExcerpts
		if inExcerpts {
			first := w.before["action"]
			w.before["action"] = func() {
				if w.strangers(1); first != nil {
					first()
				}
			}
		}
		w.build()
		packet := get(attest.Parse([]byte(strings.Join(slices.Concat(w.packet, w.journal), "\n"))))
		return verify.Packet(packet, verify.Options{Root: w.pin, Now: w.at.Std()}).Verdict
	}
	for _, r := range slices.Concat(roots(), revocations()) {
		if whole, part := verdict(r, false), verdict(r, true); whole != part {
			t.Errorf("%s is %s with the whole journal, and %s from excerpts", r.name, whole, part)
		}
	}
}
