package web_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/browsertest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A tab checks each page that it is told to look at on a desk and on a phone.
type tab struct {
	*browsertest.Browser
	t *testing.T
}

func (b tab) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone-dark", "dark", 360, 740}, {"phone", "light", 360, 740}, {"desk-dark", "dark", 1200, 760}, {"desk", "light", 1200, 760}} {
		if view.scheme == "dark" && os.Getenv("COUNTERSIGN_SCREENSHOTS") == "" {
			continue // it changes only colours
		}
		b.Resize(view.width, view.height, 1)
		b.Prefer(view.scheme)
		if b.Eval("document.documentElement.scrollWidth > innerWidth") == "true" {
			b.t.Errorf("the page %s scrolls sideways at %d pixels", name, view.width)
		}
		b.Screenshot(name + "-" + view.name)
	}
}

const (
	retryBefore = `package billing

// Charge bills a customer for an invoice.
func Charge(ctx context.Context, inv Invoice) error {
	return processor.Charge(ctx, inv.Customer, inv.Total)
}
`
	retryAfter = `package billing

// Charge bills a customer for an invoice.
func Charge(ctx context.Context, inv Invoice) error {
	// The key makes it safe to try again.
	key := "invoice-" + inv.ID
	return retry(ctx, 3, func() error {
		return processor.Charge(ctx, key, inv.Customer, inv.Total)
	})
}
`
	markup = `<img src=x onerror="document.title='run'"></code><script>document.title='run'</script>`
)

func TestEnrolAndApproveInChromium(t *testing.T) {
	b := tab{browsertest.Start(t), t}
	b.AddAuthenticator()
	repo := clitest.NewRepo(t)
	if err := os.Mkdir(filepath.Join(repo.Dir, "billing"), 0o700); err != nil {
		t.Fatal(err)
	}
	repo.Commit("billing/charge.go", retryBefore)
	repo.Branch("retry-charges", "billing/charge.go", retryAfter)
	repo.Branch("sly", "page.html", markup+"\n")
	repo.Git("switch", "--quiet", "sly")
	repo.Commit("prod.env", "SECRET=hunter2\n")
	repo.Commit("prod.env", "# 👩‍💻 1️⃣ ❤️\r\n\tpadded \n"+strings.Repeat("\x00", 1200)+"\n")
	repo.Commit("logo.png", strings.Repeat("\x00\x01\xfe", 1000))
	repo.Git("switch", "--quiet", "main")
	h := clitest.Init(t, "--approver", "alice", "--approver", "bob", "--threshold", "2", "--repo", repo.Dir)
	h.Publish(policyFor(repo))
	server := servicetest.Serve(t, h, "authority")

	link := h.Must("inbox", "invite", "dana")
	inbox, _, _ := strings.Cut(link, "invitation")
	b.Open(server.URL) // an address, to which no passkey can be bound
	if at := b.Eval("location.href"); at != inbox {
		t.Errorf("the service's URL leads to %s, and not %s", at, inbox)
	}
	b.Open(link)
	b.look("invitation")
	b.Press("#enrol", browsertest.Enter)
	code := b.Wait("#code", "-")
	b.look("enrolment")
	h.Must("inbox", "certify", "dana", code)
	b.Wait("h1", "You are an approver")
	b.look("certified")
	b.Press("#sign-in", browsertest.Enter)
	b.Wait("h2", "Nothing waits for you")
	b.look("empty")

	merge := propose(h, repo.Merge("retry-charges")...)
	sly := propose(h, repo.Merge("sly")...)
	mail := propose(h, "propose", "mail.send", "--arg", "to=ops@example.com", "--arg", "subject="+markup, "--arg", "body=Hello,\n\n"+markup+"\npay \u202e001\n")
	h.Must("approve", string(merge), "--as", "alice", "--yes", "--reason", "The key is stable across attempts.")
	b.Wait("#list", "mail.send")
	b.Wait("#list", "Merge sly into main")
	b.look("list")

	b.Press("#a"+mail.Short(), browsertest.Enter)
	if text := b.Wait("#arguments", "pay <U+202E>001"); strings.Count(text, markup) != 2 {
		t.Errorf("the arguments read %q", text)
	}
	b.look("arguments")
	b.Press("#reason", markup)
	b.Press("#hold", browsertest.Enter)
	b.Wait("#state", "held")
	b.Wait("blockquote", markup)
	wantNoMarkup(b)
	b.look("held")

	b.Open(inbox + "actions/" + sly.Short())
	b.Wait(".reading > :first-child", "logo.png is binary (3000 bytes)")
	b.Wait(".reading", "+"+markup)
	b.Wait(".reading", "+# 👩‍💻 1️⃣ ❤️↵")
	b.Wait("#history", "+SECRET=hunter2")
	b.Wait("#history .commit", "author ")
	b.look("history")
	wantNoMarkup(b)
	b.Press("#refuse", browsertest.Enter)
	b.Wait("#situation", "dana refused")
	h.Fails(1, attest.ActionRefused, "run", string(sly))

	// The session outlives the process, and the decision is the passkey's.
	server.Kill()
	server.Start()
	b.Open(inbox + "actions/" + merge.Hex())
	b.look("action")
	b.Press("#approve", browsertest.Enter)
	b.Wait("#state", "ready")
	h.Must("run", string(merge), "-o", h.Path("run.intoto.jsonl"))
	b.Wait("#state", "confirmed")
	if terms := b.Wait("#terms", "Binding"); strings.Contains(terms, "Expires") {
		t.Errorf("after it has run, the terms read %q", terms)
	}
	b.look("outcome")
	packet := b.Eval(`fetch(document.querySelector("#packet").href).then((r) => r.text())`)

	b.Press(".crumbs a + a", browsertest.Enter)
	b.Wait("#stage", "default")
	b.look("work")
	b.Press(".bar button", browsertest.Enter)
	b.Wait("h1", "Sign in")
	b.look("sign-in")
	b.Open(link)
	b.Wait("main", "has been used")
	b.look("error")

	b.Open(inbox + "actions/" + mail.Hex())
	b.Press("#sign-in", browsertest.Enter)
	b.Wait("h1", "mail.send")
	h.Must("revoke", "dana", "--reason", "retired")
	b.Wait("main", "no longer counts")
	b.Press("#sign-in", browsertest.Enter)
	b.Wait(".failure", "cannot sign in")
	b.look("revoked")

	server.Kill()
	stranger := clitest.New(t)
	if out := stranger.Must("verify", stranger.Write("packet.intoto.jsonl", packet), "--root", h.Root); !strings.Contains(out, "valid") || !strings.Contains(out, "dana") {
		t.Errorf("verify says:\n%s", out)
	}
	if _, token, _ := strings.Cut(link, "token="); strings.Contains(server.Log(), token) {
		t.Error("the log holds the invitation's token")
	}
}

func TestAReleaseInChromium(t *testing.T) {
	b := tab{browsertest.Start(t), t}
	b.AddAuthenticator()
	s := clitest.NewShop(t)
	servicetest.Serve(t, s.Home, "authority")
	link := s.Must("inbox", "invite", "dana")
	inbox, _, _ := strings.Cut(link, "invitation")
	b.Open(link)
	b.Press("#enrol", browsertest.Enter)
	s.Must("inbox", "certify", "dana", b.Wait("#code", "-"))
	b.Wait("h1", "You are an approver")
	b.Press("#sign-in", browsertest.Enter)
	b.Wait("h2", "Nothing waits for you")

	id := s.Unresolved()
	s.Says(3, []string{"release", id, "--as", "alice", "--reason", markup})
	b.Open(inbox + "actions/" + attest.ID(id).Hex())
	b.Wait("#release", "1 of the 2")
	b.Wait(".releaser blockquote", markup)
	wantNoMarkup(b)
	s.Must("release", id, "--as", "bob", "--reason", "The bank has no trace of it.")
	b.Wait("#situation", "closed by alice and bob")
	b.look("released")

	s.Show("paid")
	s.Must("recover")
	b.Wait("#state", "landed after release")
	b.look("landed")
	b.Open(inbox)
	b.Wait(".group h2", "Landed after release")
	b.look("landed-list")
}

func TestBreakGlassInChromium(t *testing.T) {
	b := tab{browsertest.Start(t), t}
	b.AddAuthenticator()
	repo := clitest.NewRepo(t)
	repo.Branch("fix", "fix.bat", "echo one\r\n\techo two \r\n")
	h := clitest.Init(t, "--approver", "alice", "--approver", "bob", "--repo", repo.Dir)
	h.Publish(policyFor(repo) + "  - {id: emergency, version: 1, breakGlass: true, capabilities: [git.merge], subject: {base: main}, gate: {mode: accountable-human, threshold: 2}}\n")
	servicetest.Serve(t, h, "authority")
	link := h.Must("inbox", "invite", "dana")
	inbox, _, _ := strings.Cut(link, "invitation")
	b.Open(link)
	b.Press("#enrol", browsertest.Enter)
	h.Must("inbox", "certify", "dana", b.Wait("#code", "-"))
	b.Wait("h1", "You are an approver")
	b.Press("#sign-in", browsertest.Enter)
	b.Wait("h2", "Nothing waits for you")

	id := propose(h, repo.Merge("fix")...)
	b.Open(inbox + "actions/" + id.Hex())
	if marks := strings.TrimSpace(b.Wait("#marks", "")); marks != "" {
		t.Errorf("before any decision it warns: %s", marks)
	}
	h.Must("approve", string(id), "--as", "alice", "--binding", "emergency", "--yes")
	b.Wait("#marks", "approved by alice under emergency")
	b.look("break-glass")
	b.Open(inbox)
	b.Wait("#list .tag.warn", "Break-glass")
}

func wantNoMarkup(b tab) {
	b.t.Helper()
	if n := b.Eval(`document.querySelectorAll("main img, main script").length`); n != "0" {
		b.t.Errorf("%s elements came out of an argument", n)
	}
}
