package typescript_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/countersign/countersign/internal/testkit/browsertest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const suite = "../../testdata/conformance"

type testCase struct{ Name, Verdict, Reason, Packet, Journal, Artifact, WitnessPolicy, Root, At string }

func TestPage(t *testing.T) {
	p := openPage(t)
	p.Screenshot("verify-empty")

	// Between them these use every signature scheme, every slot and every verdict.
	for _, name := range []string{
		"plain", "p256", "sshsig-ed25519", "fido-p256-verified", "passkey-ed25519-verified",
		"artifact", "artifact-rebuilt", "revoked-for-all-time", "unresolved", "no-head",
		"excerpt-plain", "witness-one",
	} {
		c := p.give(name)
		p.Wait("#verdict ."+c.Verdict, "")
		p.Wait("#report", c.Reason)
		p.Screenshot("verify-" + name)
	}

	p.give("witness-two")
	p.Wait("#verdict .valid", "no later than")
	p.Screenshot("verify-witnessed")
	p.Eval(`document.querySelector("#policy-slot button").click()`)
	p.Wait("#verdict .valid", "No witness was checked")

	// A verdict must not outlive the fingerprint that it was reached under.
	p.give("plain")
	p.Wait("#verdict .valid", "Valid")
	p.fill("#root", strings.Repeat("0", 64))
	p.Wait("#verdict .invalid", "not from the root")

	p.give("plain")
	p.fill("#at", "2030-01-01T00:00:00")
	p.Wait("#verdict .incomplete", "accept old evidence")
	p.Press("#stale", " ")
	p.Wait("#verdict .valid", "as of its date")

	p.Do(chromedp.SetUploadFiles("#packet", []string{absolute(t, suite, "README.md")}))
	p.Wait("#verdict .unreadable", "no Countersign evidence")

	p.give("hostile-text")
	p.Wait("#report", `<img src=x onerror=alert(1)></script>\u001b[2J\u202e=1+1`)
	if got := p.Eval(`document.images.length + " " + document.scripts.length`); got != "0 1" {
		t.Errorf("the page has %s images and scripts, want 0 1", got)
	}
	policy := p.Eval(`document.querySelector("meta[http-equiv=Content-Security-Policy]").content`)
	if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	p.Prefer("dark")
	p.Screenshot("verify-dark")
	p.Resize(380, 800, 1)
	p.Screenshot("verify-narrow")
	if p.Eval(`document.documentElement.scrollWidth <= innerWidth`) != "true" {
		t.Error("the page is wider than a phone")
	}
}

type page struct {
	*browsertest.Browser
	t     *testing.T
	cases map[string]testCase
}

func openPage(t *testing.T) *page {
	path := absolute(t, "dist", "verify.html")
	if _, err := os.Stat(path); err != nil {
		testenv.Absent(t, "verify/typescript/dist/verify.html (npm ci && npm run build)")
	}
	var file struct{ Cases []testCase }
	if err := json.Unmarshal(testenv.ReadFile(t, suite, "cases.json"), &file); err != nil {
		t.Fatal(err)
	}
	p := &page{Browser: browsertest.Start(t), t: t, cases: map[string]testCase{}}
	for _, c := range file.Cases {
		p.cases[c.Name] = c
	}
	p.Resize(1000, 800, 1)
	p.Open((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())
	p.Press("summary", browsertest.Enter)
	return p
}

// give replaces what the page has been given with a case of the conformance suite.
func (p *page) give(name string) testCase {
	c, ok := p.cases[name]
	if !ok {
		p.t.Fatalf("no case is named %s", name)
	}
	// The fingerprint comes last, so that there is no verdict on half a case.
	p.fill("#root", "")
	p.Eval(`document.querySelectorAll(".slot button").forEach(b => b.click())`)
	p.fill("#at", strings.TrimSuffix(c.At, "Z"))
	for slot, file := range map[string]string{
		"#packet-slot": c.Packet, "#journal-slot": c.Journal, "#artifact-slot": c.Artifact, "#policy-slot": c.WitnessPolicy,
	} {
		if file != "" {
			p.drop(slot, file)
		}
	}
	p.fill("#root", c.Root)
	return c
}

func (p *page) fill(selector, value string) {
	p.Eval(fmt.Sprintf(`(() => {
		const field = document.querySelector(%q);
		field.value = %q;
		return field.dispatchEvent(new Event("input"));
	})()`, selector, value))
}

// drop drags a file of the suite from the desktop to a slot.
func (p *page) drop(slot, file string) {
	var box struct{ X, Y float64 }
	place := p.Eval(fmt.Sprintf(`(() => {
		const slot = document.querySelector(%q);
		slot.scrollIntoView();
		return JSON.stringify(slot.getBoundingClientRect());
	})()`, slot))
	if err := json.Unmarshal([]byte(place), &box); err != nil {
		p.t.Fatal(err)
	}
	data := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{absolute(p.t, suite, file)}, DragOperationsMask: 1}
	for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		event := input.DispatchDragEventParams{Type: step, X: box.X + 20, Y: box.Y + 20, Data: data}
		if _, err := chromedp.Call(p.Context, input.DispatchDragEvent, event); err != nil {
			p.t.Fatal(err)
		}
	}
	p.Wait(slot, file)
}

func absolute(t *testing.T, elem ...string) string {
	path, err := filepath.Abs(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return path
}
