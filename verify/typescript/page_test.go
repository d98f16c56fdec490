package typescript_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

const suite = "../../testdata/conformance"

type testCase struct{ Name, Verdict, Reason, Packet, Journal, Artifact, WitnessPolicy, Root, At string }

func TestPage(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) browser{"chromium": startChromium, "firefox": startFirefox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := openPage(t, name, start)
			p.look("empty")
			p.givesEveryVerdict()
			p.ignoresNoFile()
			p.ignoresNoField()
			p.tellsTheStory()
			p.keepsTextAsText()
		})
	}
}

// Between them these cases use every signature scheme, every kind of file and every verdict.
func (p *page) givesEveryVerdict() {
	for _, name := range []string{
		"plain", "p256", "sshsig-ed25519", "fido-p256-verified", "passkey-ed25519-verified",
		"artifact", "artifact-rebuilt", "rejected", "no-head", "excerpt-plain", "witness-one",
	} {
		c := p.give(name)
		p.wait("#verdict ."+c.Verdict, "Next: ")
		p.wait(".record", c.Reason)
		if green := p.Eval(`document.querySelector(".valid") !== null`); green != fmt.Sprint(c.Verdict == "valid") {
			p.t.Errorf("%s is %s, and that something on the page is green is %s", name, c.Verdict, green)
		}
		p.look(name)
	}
}

func (p *page) ignoresNoFile() {
	c := p.give("revoked-for-all-time")
	p.wait("#verdict .invalid", "withdrew something")
	p.wait(".checks", "Only as signed")
	p.look("revoked")
	p.Press("#given li:last-child button", " ")
	p.wait("#verdict .valid", "Valid")
	p.Choose("#files", p.paths(c.Journal))
	p.wait("#verdict .invalid", "was revoked")

	p.give("witness-two")
	p.wait("#verdict .valid", "no later than")
	p.Press("#given li:last-child button", " ")
	p.wait("#verdict .valid", "No witness was checked")

	p.Drop(p.paths(p.cases["rejected"].Packet, p.cases["actor-approves"].Packet))
	p.wait("#verdict .invalid", "3 packets: 1 invalid, 1 unconfirmed, 1 valid")
	p.look("several")

	c = p.give("plain")
	p.Drop(p.paths("README.md"))
	p.wait("#verdict .invalid", "did not publish README.md")
	p.set("#given li:last-child select", "journal", "change")
	p.wait("#verdict .unreadable", "README.md holds no Countersign evidence")

	cut := filepath.Join(p.t.TempDir(), c.Packet)
	whole := testenv.ReadFile(p.t, suite, c.Packet)
	if err := os.WriteFile(cut, whole[:len(whole)*2/3], 0o600); err != nil {
		p.t.Fatal(err)
	}
	p.Press("#clear", " ")
	p.Drop([]string{cut})
	p.wait("#verdict .next", "cut short or damaged")
}

// A verdict must not outlive the fields that it was reached under.
func (p *page) ignoresNoField() {
	c := p.give("artifact")
	p.Press("#given li:last-child button", " ")
	p.fill("#digest", strings.Repeat("0", 64))
	p.wait("#verdict .invalid", "that digest")
	p.fill("#digest", fmt.Sprintf("example.com/app@sha256:%x", sha256.Sum256(testenv.ReadFile(p.t, suite, c.Artifact))))
	p.wait("#verdict .valid", "Valid")
	p.fill("#digest", "")

	p.fill("#at", "")
	p.Press("#at", "2030-01-0")
	p.wait("#verdict .unreadable", "is no date")
	p.Press("#at", "1")
	p.wait("#verdict .incomplete", "1 January 2030, 00:00:00 UTC")
	p.look("stale")
	p.Press("#stale", " ")
	p.wait("#verdict .valid", "as of its date")
	p.Press("#stale", " ")

	p.fill("#root", strings.Repeat("0", 64))
	p.wait("#verdict .invalid", "Compare the fingerprint")
}

func (p *page) tellsTheStory() {
	for name, phrases := range map[string][]string{
		"v2-decision-with-limits": {
			"Exact alice", "Standing bob", "4 January 2027, 09:00:20 UTC", "amount is at most 20",
			"amount adds up to at most 500 in any 24 hours, for each order", "at most 3; the authority counts this as number 1",
		},
		"v2-reason-and-limitations": {"Reason: Müller sent it <b>back</b>", "That this action caused what the observer saw", "from_a_later_release"},
		"doctrine":                  {"Automated"},
		"job":                       {"The job’s claims", "repository"},
		"set-stopped-half-way":      {"Seen in place", "Not sent"},
		"custody-protected":         {"Custody protected"},
	} {
		p.give(name)
		for _, phrase := range phrases {
			p.wait("main", phrase)
		}
		p.look(name)
		p.fitsAPhone(name)
	}
}

func (p *page) keepsTextAsText() {
	p.give("hostile-text")
	p.wait("#report", `<img src=x onerror=alert(1)></script>\u001b[2J\u202e=1+1`)
	if got := p.Eval(`document.images.length + " " + document.scripts.length`); got != "0 1" {
		p.t.Errorf("the page has %s images and scripts, want 0 1", got)
	}
	policy := p.Eval(`document.querySelector("meta[http-equiv=Content-Security-Policy]").content`)
	if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
		p.t.Errorf("the policy is %q", policy)
	}
	p.fitsAPhone("hostile-text")
}

// fitsAPhone checks that nothing runs off a narrow screen, or is clipped to keep it from that.
func (p *page) fitsAPhone(name string) {
	p.Resize(320, 700, 1)
	p.look(name + "-phone")
	wide := p.Eval(`[...document.querySelectorAll("html, .card, dd, li > div")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent.slice(0, 80))`)
	if wide != "" {
		p.t.Errorf("%s is wider than a phone at: %s", name, wide)
	}
	p.Resize(1000, 800, 1)
}

type page struct {
	browser
	t     *testing.T
	name  string
	cases map[string]testCase
}

func openPage(t *testing.T, name string, start func(*testing.T) browser) *page {
	path := testenv.Must(filepath.Abs(filepath.Join("dist", "verify.html")))
	if _, err := os.Stat(path); err != nil {
		testenv.Absent(t, "verify/typescript/dist/verify.html (npm ci && npm run build)")
	}
	var file struct{ Cases []testCase }
	if err := json.Unmarshal(testenv.ReadFile(t, suite, "cases.json"), &file); err != nil {
		t.Fatal(err)
	}
	p := &page{browser: start(t), t: t, name: name, cases: map[string]testCase{}}
	for _, c := range file.Cases {
		p.cases[c.Name] = c
	}
	p.Resize(1000, 800, 1)
	p.Open((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())
	p.Press("summary", " ")
	return p
}

// give replaces what the page has been given with a case of the conformance suite, whose files it drops together.
func (p *page) give(name string) testCase {
	p.t.Helper()
	c, ok := p.cases[name]
	if !ok {
		p.t.Fatalf("no case is named %s", name)
	}
	p.Eval(`document.querySelector("#clear").click()`)
	p.fill("#at", c.At)
	p.fill("#root", c.Root)
	p.Drop(p.paths(c.Packet, c.Journal, c.Artifact, c.WitnessPolicy))
	p.wait(".record", c.Packet)
	return c
}

func (p *page) paths(files ...string) []string {
	var paths []string
	for _, file := range files {
		if file != "" {
			paths = append(paths, testenv.Must(filepath.Abs(filepath.Join(suite, file))))
		}
	}
	return paths
}

func (p *page) fill(selector, value string) { p.set(selector, value, "input") }

func (p *page) set(selector, value, event string) {
	p.Eval(fmt.Sprintf(`Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event(%q))`, selector, value, event))
}

// wait waits for an element whose text holds want.
func (p *page) wait(selector, want string) {
	p.t.Helper()
	holds := fmt.Sprintf(`document.querySelector(%q)?.textContent.includes(%q)`, selector, want)
	for start := time.Now(); p.Eval(holds) != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > patience {
			p.t.Fatalf("no %s came to hold %q. The page reads:\n%s", selector, want, p.Eval("document.body.innerText"))
		}
	}
}

func (p *page) look(name string) { p.Screenshot("verify-" + p.name + "-" + name) }
