package audittest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/browsertest"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

const hostile = `=HYPERLINK("x");@cmd </text></title></svg></td><img src=x onerror=alert(1)><script>alert(1)</script>"'&` + "\x1b[2J\u202e\r\n\t"

// hostileLog has such text wherever a signer can put any. It ends in a double spend.
func hostileLog(t *testing.T) *Forge {
	f := New(t)
	f.Certify(format.Certificate{Principal: hostile, Role: format.RoleApprover, Human: true, Owners: []string{hostile}})
	f.Certify(format.Certificate{Principal: "-" + hostile, Role: format.RoleActor, Profile: format.Default})
	f.Publish(func(b *format.Binding) { b.Version, b.Owner = hostile, hostile })
	f.Note(format.Record{Event: format.EventRefusal, Action: f.Root, Reason: hostile})
	action := f.Propose(1, func(a *format.Action) { a.Fields["head"], a.Fields["<b>"] = hostile, "+1" })
	decision := f.Decide(hostile, format.Admit, action)
	for range 2 {
		f.Seal(f.Claim(action, decision), format.Confirmed, func(m *format.Manifest) { m.Limitations = []string{hostile} })
	}
	f.Log(f.Change(hostile, format.Change{Op: format.OpStop, Target: f.Binding.ID(), Work: format.Default, Reason: hostile}))
	f.Revoke("root", format.PrincipalID(hostile), false)
	return f
}

// month is a few weeks that keep to the rules. It returns the last action.
func month(t *testing.T) (f *Forge, last attest.ID) {
	f = New(t)
	n := 0
	for day := range 26 {
		standing := f.Standing("bob", 0)
		for i := range []int{3, 4, 2, 5, 3, 0, 0}[day%7] {
			f.Advance(time.Minute)
			switch n++; {
			case n%13 == 0:
				f.Seal(f.Claim(approved(f, n)), format.Failed)
				f.Decide("bob", format.Refuse, f.Propose(1000+n))
				f.Note(format.Record{Event: format.EventRefusal, Action: f.Propose(n).ID(), Tool: git.Kind, Reason: string(attest.OutsideMatch)})
				fallthrough
			case i%3 != 1:
				last = f.Merge(n).ID()
			default:
				run(f, f.Propose(n), standing)
			}
		}
		if f.Advance(24 * time.Hour); day == 12 {
			f.Publish(nil)
		}
	}
	f.List("probe", 0, 1, 2, 3)
	return f, last
}

// pages writes the audit's page and one packet's, and returns what the terminal showed.
func pages(t *testing.T, h *clitest.Home, name string, f *Forge, action attest.ID, auditExit, verifyExit int) string {
	t.Helper()
	dir, trust := f.Export(export.Period{}), []string{"--root", string(f.Root), "--at", f.Now.String()}
	h.Must("extract", dir, string(action), "-o", h.Path("packet.intoto.jsonl"))
	audited := h.Run(append([]string{"audit", dir, "--html", h.Path("audit-" + name + ".html")}, trust...)...)
	verified := h.Run(append([]string{"verify", h.Path("packet.intoto.jsonl"), "--html", h.Path("verify-" + name + ".html")}, trust...)...)
	if audited.Exit != auditExit || verified.Exit != verifyExit {
		t.Fatalf("%s: %+v\n%+v", name, audited, verified)
	}
	return audited.Stdout + verified.Stdout
}

func hostilePages(t *testing.T, h *clitest.Home) string {
	f := hostileLog(t)
	var action attest.ID
	audit(t, f, f.Export(export.Period{}), each(func(id attest.ID) { action = id }))
	return pages(t, h, "hostile", f, action, 1, 0)
}

func TestHostileTextSteersNoTerminalOrPage(t *testing.T) {
	h := clitest.New(t)
	for _, text := range []string{hostilePages(t, h), h.Read("audit-hostile.html"), h.Read("verify-hostile.html")} {
		if strings.ContainsAny(text, "\x1b\u202e\r") || !strings.Contains(text, "HYPERLINK") || strings.Contains(text, "<html") && strings.Contains(text, "<img") {
			t.Errorf("hostile text is missing, or is not text:\n%s", text)
		}
	}
}

func TestPagesInChromium(t *testing.T) {
	b, h := browsertest.Start(t), clitest.New(t)
	f, last := month(t)
	pages(t, h, "valid", f, last, 0, 0)
	f.Merge(1)
	f.Seal(f.Claim(approved(f, 200)), format.Unresolved)
	f.List("probe", 3, 4, 300)
	revoked := f.Propose(201)
	decision := f.Decide("bob", format.Admit, revoked)
	run(f, revoked, decision)
	f.Revoke("root", decision.ID(), true)
	pages(t, h, "invalid", f, revoked.ID(), 1, 1)
	hostilePages(t, h)
	h.Run("verify", h.Path("packet.intoto.jsonl"), "--root", string(last), "--html", h.Path("verify-unrooted.html"))
	h.Run("audit", f.Export(export.Period{}), "--root", string(last), "--html", h.Path("audit-unrooted.html"))

	b.Resize(1000, 800, 1)
	for name, want := range map[string][2]string{
		"audit-valid": {"valid", "alice"}, "audit-invalid": {"invalid", "with no packet"}, "audit-hostile": {"invalid", "<script>alert(1)</script>"},
		"verify-valid": {"valid", "Approved by alice"}, "verify-invalid": {"invalid", "do not rely on it"}, "verify-hostile": {"valid", "<U+202E>"},
		"audit-unrooted": {"invalid", "fingerprint"}, "verify-unrooted": {"invalid", "fingerprint"},
	} {
		b.Open("file://" + h.Path(name+".html"))
		b.Wait("main", want[1])
		b.Wait("main", "What this does not prove")
		b.Resize(360, 800, 1)
		b.Screenshot(name + "-phone")
		if wide := b.Eval(`document.documentElement.scrollWidth > document.documentElement.clientWidth`); wide != "false" {
			t.Errorf("%s is wider than a phone", name)
		}
		b.Resize(1000, 800, 1)
		b.Screenshot(name)
		for expression, want := range map[string]string{
			`document.querySelector(".verdict strong").textContent`:                        want[0],
			`document.querySelectorAll("script, img, a, link, iframe, [onerror]").length`:  "0",
			`performance.getEntriesByType("resource").length`:                              "0",
			`document.querySelectorAll(".chain .box").length`:                              "8",
			`document.querySelectorAll(".passed, .tag.valid").length > 0`:                  fmt.Sprint(want[0] == "valid"),
			`getComputedStyle(document.querySelector(".verdict")).borderLeftWidth`:         "6px",
			`document.documentElement.scrollWidth <= document.documentElement.clientWidth`: "true",
		} {
			if got := b.Eval(expression); got != want {
				t.Errorf("%s: %s is %s, want %s", name, expression, got, want)
			}
		}
	}
}
