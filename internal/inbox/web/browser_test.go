package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/inbox/web"
	"github.com/countersign/countersign/internal/testkit/browsertest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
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
		if small := b.Eval(smallTargets); view.name == "phone" && small != "" {
			b.t.Errorf("on the page %s, a thumb would miss: %s", name, small)
		}
		b.Screenshot(name + "-" + view.name)
	}
}

const smallTargets = `[...document.querySelectorAll("a:not(.skip), button, select, summary, input")].
	filter((e) => e.checkVisibility() && Math.min(e.offsetWidth, e.offsetHeight) < 44).map((e) => e.outerHTML)`

// join enrols dana, signs her in, and returns the inbox's address.
func (b tab) join(h *clitest.Home) (inbox string) {
	b.t.Helper()
	link := h.Must("inbox", "invite", "dana")
	inbox, _, _ = strings.Cut(link, "invitation")
	b.Open(link)
	b.Press("#enrol", browsertest.Enter)
	h.Must("inbox", "certify", "dana", b.Wait("#code", "-"))
	b.Wait("h1", "You are an approver")
	b.Press("#sign-in", browsertest.Enter)
	b.Wait("h1", "Inbox")
	return inbox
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
	repo.Git("mv", "billing/charge.go", "billing/charge-customer.go")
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
	b.Wait(".file summary", "billing/charge-customer.go renamed")
	b.look("commits")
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
	b.Wait(".failure", "revoked")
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
	t.Parallel()
	b := tab{browsertest.Start(t), t}
	b.AddAuthenticator()
	s := clitest.NewShop(t)
	servicetest.Serve(t, s.Home, "authority")
	inbox := b.join(s.Home)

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
	b.Wait(".group:first-child .pill", "landed after release")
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
	inbox := b.join(h)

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

func TestAPhoneInChromium(t *testing.T) {
	t.Parallel()
	b := tab{browsertest.Start(t), t}
	b.AddAuthenticator()
	b.Travel("Asia/Tokyo")
	till := newTill(t)
	lost := pay(till.Home, 0, "480.00")
	till.Must("approve", string(lost), "--as", "alice", "--yes")
	till.Says(4, []string{"run", string(lost)})
	till.Show("paid")
	crowd := 22 // more than a page, and not to be taken for the search's "1 for you"
	if os.Getenv("COUNTERSIGN_SCREENSHOTS") != "" {
		crowd = 155
	}
	var last attest.ID
	for order := range crowd {
		last = pay(till.Home, 1+order, "249.99")
	}

	// The inbox is served here, so that it can be made to hang.
	var hangs atomic.Bool
	server := httptest.NewUnstartedServer(nil)
	origin := testenv.Must(web.ParseOrigin("http://" + strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)))
	a := testenv.Must(till.Open().Embedded(t.Context()))
	pages := web.New(web.Config{Authority: a, Root: attest.ID(till.Root), Origin: origin, Now: till.Now})
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for hangs.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		pages.ServeHTTP(w, r)
	})
	server.Start()
	t.Cleanup(server.Close)
	if err := web.Announce(t.Context(), a, origin); err != nil {
		t.Fatal(err)
	}
	inbox := b.join(till.Home)
	phone := func() { b.Resize(360, 740, 1) }
	b.look("crowded")
	phone()
	if !b.InSight("#counts") || !b.InSight("#a"+lost.Short()) || b.Eval(`document.body.offsetHeight < 5000`) != "true" {
		t.Error("the counts and the unresolved payment must lead a short page")
	}
	if b.Eval(`[...document.querySelectorAll(".gist")].some((e) => e.scrollWidth > e.clientWidth)`) == "true" {
		t.Error("a row cuts off its fields")
	}
	b.Press("#q", last.Short()+browsertest.Enter)
	b.Wait("#yours", "1 for you")
	b.Open(inbox + "actions/" + last.Hex())

	const reason = "Checked the invoice.\nThe customer agreed."
	b.Press("#reason", strings.ReplaceAll(reason, "\n", browsertest.Enter))
	b.Press(".bar button", browsertest.Enter)
	b.Wait("h1", "Sign in")
	b.Open(inbox + "actions/" + last.Hex() + "?whole=1")
	b.Press("#sign-in", browsertest.Enter)
	b.Wait("#reason", "")
	if got := b.Eval(`document.querySelector("#reason").value`); got != reason {
		t.Errorf("after another page and a new sign-in, the reason is %q", got)
	}
	hangs.Store(true)
	b.Press("#reason", "")
	b.Wait("#stale:not([hidden])", "not answering")
	if b.Eval("scrollY > 0") != "true" || !b.InSight("#stale") {
		t.Error("at the foot of the page, she cannot see that the server hangs")
	}
	hangs.Store(false)
	b.Press("#approve", browsertest.Enter)
	b.Wait("#situation", "You approved")
	if !b.InSight("#situation") || b.Eval(`document.querySelector("#reason").value`) != "" {
		t.Error("after she signs, the outcome is out of sight or the reason lingers")
	}
	b.Wait("blockquote", reason)
	if when := b.Wait(".people time", ""); !strings.Contains(when, "GMT+9") && !strings.Contains(when, "JST") {
		t.Errorf("in Tokyo, the decision's time reads %q", when)
	}
	b.look("approved")

	b.Press("#like", browsertest.Enter)
	b.Press(`[name="test.amount"]`, "is at m")
	b.Press(`[name="value.amount"]`, "100")
	b.Press(`[name="sum"]`, "sum of a")
	b.Press(`[name="max"]`, "120")
	b.look("limits")
	b.Press("#review", browsertest.Enter)
	b.Wait("#scope", "120")
	b.look("scope")
	b.Press("#approve", browsertest.Enter)
	b.Wait("#standing .pill", "in force")
	small := pay(till.Home, 900, "99.99")
	till.Must("run", string(small), "-o", till.Path("packet"))
	b.Wait("#admitted", small.Short())
	b.look("standing")
	b.Press("#end", browsertest.Enter)
	b.Wait("#standing .pill", "ended")

	b.Open(inbox + "suspend?name=actor:agent")
	b.Press("#reason", "It is looping.")
	b.Press("#suspend", browsertest.Enter)
	b.Wait("#suspensions blockquote", "It is looping.")
	b.look("suspended")
	for name, path := range map[string]string{"history": "history?approver=dana", "standing-list": "standing", "offers": "standing/new", "held-back": "actions/" + last.Hex()} {
		b.Open(inbox + path)
		b.Wait("#suspended", "agent")
		b.look(name)
	}
	b.Press("#suspended a", browsertest.Enter)
	b.Press(".resume", browsertest.Enter)
	b.Wait("#suspensions", "Nothing is suspended")
}

func wantNoMarkup(b tab) {
	b.t.Helper()
	if n := b.Eval(`document.querySelectorAll("main img, main script").length`); n != "0" {
		b.t.Errorf("%s elements came out of an argument", n)
	}
}
