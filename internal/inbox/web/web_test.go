package web_test

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/web"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const mailPolicy = `schema_version: 1
tools:
  - {id: git.merge, target: git.merge}
  - id: mail.send
    class: outward
    consequence: Sends an email, which cannot be called back.
    fields: {to: {from: /to}}
    target: {kind: command, write: {argv: [mail, "${to}"], stdin: "${/subject} ${/body}"}}
gatedPermissions:
  - id: mail
    version: 1
    capabilities: [mail.send]
    subject: {to: "*@example.com"}
    gate: {mode: accountable-human, threshold: 1, question: "Should this be sent?"}
`

func policyFor(repo *clitest.Repo) string {
	return mailPolicy + fmt.Sprintf(`  - id: merge
    version: 2
    capabilities: [git.merge]
    subject: {repo: [%q], base: main}
    gate: {mode: accountable-human, threshold: 2}
`, repo.Dir)
}

func propose(h *clitest.Home, args ...string) attest.ID {
	var proposed struct {
		Action attest.ID `json:"action"`
	}
	h.JSON(&proposed, args...)
	return proposed.Action
}

// A site is an inbox with two replicas, which take turns to answer.
type site struct {
	*clitest.Home
	t        *testing.T
	replicas []http.Handler
	turn     int
}

func newSite(t *testing.T) *site {
	h := clitest.Init(t, "--approver", "alice")
	h.Publish(mailPolicy)
	return serve(t, h)
}

func serve(t *testing.T, h *clitest.Home) *site {
	s := &site{Home: h, t: t}
	origin := testenv.Must(web.ParseOrigin(keytest.Origin))
	for range 2 {
		a := testenv.Must(s.Open().Embedded(t.Context()))
		s.replicas = append(s.replicas, web.New(web.Config{Authority: a, Root: attest.ID(s.Root), Origin: origin, Now: s.Now}))
		if err := web.Announce(t.Context(), a, origin); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s *site) mail(body string) string {
	arguments := testenv.Must(json.Marshal(map[string]string{"to": "ops@example.com", "subject": "hi", "body": body}))
	return "actions/" + propose(s.Home, "propose", "mail.send", "--args", s.Write("args.json", string(arguments))).Hex()
}

// A person has a browser with cookies, and a passkey.
type person struct {
	*site
	name    string
	key     *ecdsa.PrivateKey
	flags   byte
	origin  string
	cookies map[string]*http.Cookie
}

func (s *site) person(name string) *person {
	return &person{s, name, keytest.P256(name), keytest.Touched | keytest.Verified, keytest.Origin, map[string]*http.Cookie{}}
}

// do gets a page, or posts a form, and wants a status and some text.
func (p *person) do(path string, form url.Values, status int, want string) string {
	p.t.Helper()
	r := httptest.NewRequest(http.MethodGet, web.Prefix+path, nil)
	if form != nil {
		r = httptest.NewRequest(http.MethodPost, web.Prefix+path, strings.NewReader(form.Encode()))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Origin", p.origin)
	}
	for _, c := range p.cookies {
		r.AddCookie(c)
	}
	w := httptest.NewRecorder()
	p.turn++
	p.replicas[p.turn%2].ServeHTTP(w, r)
	for _, c := range w.Result().Cookies() {
		if !c.Secure || !c.HttpOnly || !strings.HasPrefix(c.Name, "__Host-") {
			p.t.Errorf("the cookie %s is not kept safe", c.Name)
		}
		if c.MaxAge > 0 { // a thief would not forget one
			p.cookies[c.Name] = c
		}
	}
	if !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
		p.t.Errorf("%s has no content security policy", path)
	}
	if w.Code != status || !strings.Contains(w.Body.String(), want) {
		p.t.Fatalf("%s %s gave %d; want %d and %q:\n%.3000s", r.Method, path, w.Code, status, want, w.Body)
	}
	return w.Body.String()
}

var encode = base64.StdEncoding.EncodeToString

func (p *person) credential() string {
	id := sha256.Sum256([]byte(p.name))
	return encode(id[:])
}

func (p *person) offer(link string) url.Values {
	_, token, _ := strings.Cut(link, "token=")
	return url.Values{"token": {token}, "credential": {p.credential()}, "publicKey": {encode(keytest.Plain(p.key).Key.Public)}}
}

func find(pattern, page string) string {
	return regexp.MustCompile(pattern).FindStringSubmatch(page)[1]
}

func (p *person) code() string {
	return find(`id="code">([^<]+)`, p.do("enrolment", nil, 200, "Waiting for the root"))
}

// join enrols, has the passkey certified with these flags, and signs in.
func (p *person) join(flags ...string) *person {
	p.t.Helper()
	p.do("invitation", p.offer(p.Must("inbox", "invite", p.name)), 200, "")
	p.Must(append([]string{"inbox", "certify", p.name, p.code()}, flags...)...)
	p.do("sign-in", p.answer("sign-in", url.Values{}), 200, "")
	return p
}

// answer asks what to sign, and signs it.
func (p *person) answer(path string, form url.Values) url.Values {
	p.t.Helper()
	var options struct {
		Message []byte `json:"message"`
	}
	if err := json.Unmarshal([]byte(p.do(path+"/options", form, 200, "")), &options); err != nil {
		p.t.Fatal(err)
	}
	return p.sign(options.Message)
}

func (p *person) sign(message []byte) url.Values {
	var a format.Assertion
	if err := json.Unmarshal(testenv.Must(keytest.WebAuthn(p.key, p.flags).Sign(message)), &a); err != nil {
		p.t.Fatal(err)
	}
	return url.Values{
		"message": {encode(message)}, "credential": {p.credential()},
		"authenticatorData": {encode(a.AuthenticatorData)}, "clientDataJSON": {encode(a.ClientDataJSON)}, "signature": {encode(a.Signature)},
	}
}

// form reads an action's page, and fills in its form.
func (p *person) form(action, verdict string) url.Values {
	p.t.Helper()
	page := p.do(action, nil, 200, "")
	return url.Values{"binding": {"mail"}, "seen": {find(`name="seen" value="([^"]*)`, page)}, "life": {"1h"}, "verdict": {verdict}}
}

func TestOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"https://Inbox.Example.com:443/": "https://inbox.example.com", "http://localhost:7420/inbox/": "http://localhost:7420", "https://a.example:8443": "https://a.example:8443",
		"http://example.com": "", "http://notlocalhost": "", "http://127.0.0.1:7420": "", "https://[::1]": "", "https://a.example/x": "", "a.example": "", "https://u:p@a.example": "",
	} {
		if got, err := web.ParseOrigin(text); got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%s gave %q, %v", text, got, err)
		}
	}
}

func TestAnInvitationWorksOnceAndGrantsNothing(t *testing.T) {
	s := newSite(t)
	dana, thief := s.person("dana"), s.person("thief")
	link := s.Must("inbox", "invite", "dana", "--for", "1h")
	_, page, _ := strings.Cut(link, web.Prefix)
	dana.do(page, nil, 200, "Welcome, dana")
	broken := dana.offer(link)
	broken.Set("publicKey", "AAAA")
	dana.do("invitation", broken, 400, "P-256")

	thief.do("invitation", thief.offer(link), 200, "")
	thief.do("sign-in", thief.answer("sign-in", url.Values{}), 403, "yet to certify")
	dana.do("invitation", dana.offer(link), 404, "has been used")
	dana.do(page, nil, 404, "has been used")
	dana.do("enrolment", nil, 404, "")
	if got := s.Fails(1, attest.Forbidden, "inbox", "certify", "dana", "0000-0000-0000-0000") + s.Must("inbox", "list"); strings.Contains(got, thief.code()[:9]) || !strings.Contains(got, "enrolled") {
		t.Errorf("whoever certifies is told: %s", got)
	}
	code := thief.code()
	s.Fails(2, attest.NotFound, "inbox", "certify", "alice", code)
	s.Must("inbox", "withdraw", "dana")
	s.Fails(2, attest.NotFound, "inbox", "certify", "dana", code)

	link = s.Must("inbox", "invite", "dana", "--for", "1h")
	s.Advance(time.Hour)
	dana.do("invitation", dana.offer(link), 404, "expired")
	dana.join().do("", nil, 200, "Nothing waits for you")
	if got := s.Must("inbox", "list"); got != "" {
		t.Errorf("still open: %s", got)
	}
}

func TestSignIn(t *testing.T) {
	s := newSite(t)
	dana := s.person("dana").join()
	other := s.person("dana")
	for _, path := range []string{"", "pulse", "work", "history", "standing", "standing/new", "suspend", s.mail("secret"), s.mail("secret") + "/packet"} {
		other.do(path, nil, 401, "Sign in")
	}

	answer := dana.answer("sign-in", url.Values{})
	dana.do("sign-in", answer, 200, "")
	other.do("sign-in", answer, 403, "has been used")
	other.do("sign-in", other.sign(fmt.Appendf(nil, "countersign-sign-in-v1 %d NONCE 00", s.Now().Unix()+60)), 403, "")
	answer = other.answer("sign-in", url.Values{})
	s.Advance(6 * time.Minute)
	other.do("sign-in", answer, 403, "too old")
	other.flags = keytest.Touched
	other.do("sign-in", other.answer("sign-in", url.Values{}), 403, "PIN")
	other.flags, other.key = dana.flags, keytest.P256("another")
	other.do("sign-in", other.answer("sign-in", url.Values{}), 403, "")
	other.do("", nil, 401, "")
}

func TestASessionEnds(t *testing.T) {
	s := newSite(t)
	dana := s.person("dana").join()
	for _, end := range []func(){
		func() { dana.do("sign-out", url.Values{}, 303, "") },
		func() { s.Advance(12 * time.Hour) },
		func() { s.Must("revoke", "dana", "--reason", "compromised") },
	} {
		dana.do("sign-in", dana.answer("sign-in", url.Values{}), 200, "")
		dana.do("", nil, 200, "Inbox")
		end()
		dana.do("", nil, 401, "")
		dana.do("", nil, 401, "")
	}
}

func TestOnlyItsOwnPagesMayPost(t *testing.T) {
	dana := newSite(t).person("dana").join()
	for _, dana.origin = range []string{"", "null", "https://other." + keytest.RPID, keytest.Origin + ":8443"} {
		dana.do("sign-out", url.Values{}, 403, keytest.Origin)
	}
	dana.do("", nil, 200, "Inbox")
}

func TestReadsAreMadeAsThePasskey(t *testing.T) {
	s := newSite(t)
	action := s.mail("the secret")
	s.person("dana").join().do(action, nil, 200, "the secret")
	outsider := s.person("erin").join("--owner", "elsewhere")
	if page := outsider.do(action, nil, 404, "that you may read") + outsider.do("", nil, 200, "Nothing waits"); strings.Contains(page, "the secret") || strings.Contains(page, `id="approve"`) {
		t.Error("someone with no say was shown the arguments, or a button")
	}
	s.Must("refuse", action[len("actions/"):], "--as", "alice")
	if page := outsider.do("", nil, 200, ""); strings.Contains(page, "mail.send") {
		t.Error("someone with no say was shown it among the recent actions")
	}
}

func TestThePasskeySignsTheDecisionItself(t *testing.T) {
	s := newSite(t)
	dana, erin := s.person("dana").join(), s.person("erin").join()
	action := s.mail("hello")
	hold, admit := dana.answer(action, dana.form(action, format.Hold)), dana.answer(action, dana.form(action, format.Admit))
	hold["message"] = admit["message"]
	dana.do(action, hold, 403, "signature_invalid")
	erin.do(action, admit, 403, "signature_invalid")
	dana.do(action, dana.answer("sign-in", url.Values{}), 400, "cannot be read")
	dana.do(action, nil, 200, ">waiting<")
	dana.do(action, admit, 200, "")
	dana.do(action, nil, 200, ">ready<")
	dana.do(action+"/packet", nil, 404, "no packet")
}

func TestAStalePageDecidesNothing(t *testing.T) {
	s := newSite(t)
	dana, action := s.person("dana").join(), s.mail("hello")
	form := dana.form(action, format.Admit)
	s.Publish(strings.NewReplacer("    version: 1", "    version: 2", "threshold: 1", "threshold: 1, presence: verified").Replace(mailPolicy))
	dana.do(action+"/options", form, 403, "has changed")

	dana.flags = keytest.Touched
	dana.do(action, dana.answer(action, dana.form(action, format.Admit)), 403, "presence_required")
}

func TestNothingIsCutShortInSilence(t *testing.T) {
	s := newSite(t)
	dana, action := s.person("dana").join(), s.mail(strings.Repeat("line\n", 5000)+"the end")
	if page := dana.do(action, nil, 200, "leaves out 5,001 lines"); strings.Contains(page, `id="approve"`) {
		t.Error("it can be approved unread")
	}
	if page := dana.do(action+"?whole", nil, 200, "the end"); !strings.Contains(page, `id="approve"`) || strings.Contains(page, "leaves out") {
		t.Error("the whole page is not whole")
	}
}

func TestBreakGlassMustBeAskedFor(t *testing.T) {
	s := newSite(t)
	s.Publish(strings.NewReplacer("    version: 1", "    version: 2", "threshold: 1", "threshold: 2").Replace(mailPolicy) +
		`  - {id: urgent, version: 1, breakGlass: true, capabilities: [mail.send], subject: {to: ops@example.com}, gate: {threshold: 1}}` + "\n")
	dana, action := s.person("dana").join(), s.mail("hello")
	if page := dana.do(action, nil, 200, `href="?binding=urgent"`); strings.Contains(page, "Break-glass") {
		t.Error("break-glass is the default")
	}
	dana.do("", nil, 200, "0 of 2 approvals")
	dana.do(action+"?binding=urgent", nil, 200, "Break-glass")
	form := dana.form(action+"?binding=urgent", format.Admit)
	dana.do(action+"/options", form, 403, "has changed")
	form.Set("binding", "urgent")
	dana.do(action, dana.answer(action, form), 200, "")
	dana.do(action, nil, 200, ">ready<")
}

func TestTheWorkViewShowsStandingDecisions(t *testing.T) {
	s := newSite(t)
	s.Publish(strings.NewReplacer("    version: 1", "    version: 2", "threshold: 1", "threshold: 1, decisions: standing").Replace(mailPolicy))
	dana := s.person("dana").join()
	before := dana.do("pulse", nil, 200, "")
	s.Must("approve", "--standing", "--as", "alice", "--count", "3", "--yes")
	dana.do("work?id=default", nil, 200, "used 0 of 3")
	if dana.do("pulse", nil, 200, "") == before {
		t.Error("an open page would not learn of it")
	}
	dana.do("work?id=other", nil, 404, "never opened")
}

func TestABackupBringsBackNoSessionOrInvitation(t *testing.T) {
	s := newSite(t)
	dana, link := s.person("dana").join(), s.Must("inbox", "invite", "erin")
	s.Must("ledger", "resume", "--yes")
	dana.do("", nil, 401, "")
	dana.do("invitation", dana.offer(link), 404, "")
	dana.do("sign-in", dana.answer("sign-in", url.Values{}), 200, "")
}
