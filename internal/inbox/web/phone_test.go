package web_test

import (
	"fmt"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
)

const payments = `tools:
  - id: pay
    class: irreversible
    fields: {amount: {from: /amount}, customer: {from: /customer}, order: {from: /order}}
    target:
      kind: http
      write: {url: "%[1]s/pay", json: {order: "${order}", amount: "${amount}", customer: "${customer}"}}
      read: {url: "%[1]s/pay/${order}", fields: {status: /status}}
    effect_key: [order]
    expect: {status: {literal: paid}}
gatedPermission: {id: pay, version: 1, capabilities: [pay], gate: {threshold: 1, decisions: standing}}
`

// newTill is a shop whose payments have an amount, and take one approval, which may be a standing one.
func newTill(t *testing.T) *clitest.Shop {
	s := clitest.NewShop(t)
	s.Publish(strings.Replace(fmt.Sprintf(payments, find(`url: "(.*)/pay"`, s.Policy)), "version: 1", "version: 2", 1))
	return s
}

func pay(h *clitest.Home, order int, amount string) attest.ID {
	return propose(h, "propose", "pay", "--arg", "amount="+amount, "--arg", "customer=northwind-traders-international", "--arg", fmt.Sprint("order=ORD-2026-", 1000+order))
}

var rowID = regexp.MustCompile(`<a id="a([0-9a-f]{12})"`)

// pages follows a list to its end, and returns the ids of its rows.
func (p *person) pages(path, query string) (ids []string) {
	p.t.Helper()
	for {
		page := p.do(path+query, nil, 200, "")
		for _, m := range rowID.FindAllStringSubmatch(page, -1) {
			ids = append(ids, m[1])
		}
		if !strings.Contains(page, `rel="next"`) {
			return ids
		}
		query = html.UnescapeString(find(`rel="next" href="([^"]*)`, page))
	}
}

func (p *person) wantRows(path, query string, want ...attest.ID) {
	p.t.Helper()
	var short []string
	for _, id := range want {
		short = append(short, id.Short())
	}
	if got := p.pages(path, query); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(short))) {
		p.t.Errorf("%s%s lists %q, and not %q", path, query, got, short)
	}
}

// signs fills in a form, signs what it drafts, and wants a status and some text for that.
func (p *person) signs(path string, form url.Values, status int, want string) string {
	p.t.Helper()
	return p.do(path, p.answer(path, form), status, want)
}

func seenOn(page string) string { return find(`name="seen" value="([^"]*)`, page) }

func TestListsAreSearchedAndPaged(t *testing.T) {
	t.Parallel()
	till := newTill(t)
	dana := serve(t, till.Home).person("dana").join()
	first, lost := pay(till.Home, 0, "5"), pay(till.Home, 1, "5")
	form := dana.form("actions/"+first.Hex(), format.Admit)
	form.Set("binding", "pay")
	form.Set("reason", "the Refund\r\nis due")
	dana.signs("actions/"+first.Hex(), form, 200, "")
	till.Show("paid")
	till.Must("run", string(first), "-o", till.Path("packet"))
	till.Show(clitest.Absent)
	till.Must("approve", string(lost), "--as", "alice", "--yes")
	till.Says(4, []string{"run", string(lost)})
	till.Advance(2 * time.Hour)
	var waiting []attest.ID
	for order := range 23 {
		waiting = append(waiting, pay(till.Home, 2+order, "5"))
	}

	front := dana.do("", nil, 200, "<strong>23</strong> for you")
	if rows := rowID.FindAllStringSubmatch(front, -1); len(rows) != 22 || rows[0][1] != lost.Short() || !strings.Contains(front, "<code>"+lost.Short()) {
		t.Errorf("the first page must have the unresolved payment with its id, 20 that wait and the one that ran: %q", rows)
	}
	dana.wantRows("", "?show=open", waiting...)
	dana.wantRows("", "?show=urgent", lost)
	dana.wantRows("", "?q="+waiting[22].Short(), waiting[22])
	dana.wantRows("", "?q=ord-2026-1007&actor=agent", waiting[5])
	dana.wantRows("", "?tool=other")
	dana.wantRows("history", "", append(waiting, first, lost)...)
	dana.wantRows("history", "?last=hour", waiting...)
	dana.wantRows("history", "?approver=dana", first)
	dana.wantRows("history", "?q=refund", first)
	dana.wantRows("history", "?state=unresolved", lost)
	dana.do("actions/"+first.Hex(), nil, 200, "<blockquote>the Refund\nis due</blockquote>")
	dana.do("actions/"+first.Hex()+"/packet", nil, 200, "payload")
	for _, bad := range []string{"history?state=x", "history?last=x", "history?after=x", "?after=x"} {
		dana.do(bad, nil, 400, "")
	}
	dana.site.person("erin").join("--owner", "elsewhere").wantRows("history", "")
}

func TestAPasskeyMakesAndEndsAStandingApproval(t *testing.T) {
	t.Parallel()
	till := newTill(t)
	till.Show("paid")
	s := serve(t, till.Home)
	dana, erin := s.person("dana").join(), s.person("erin").join()
	dana.do("standing/new", nil, 200, `value="pay pay"`)
	form := url.Values{
		"actor": {"agent"}, "offer": {"pay pay"}, "life": {"8h"}, "review": {"1"},
		"test.amount": {"is at most"}, "value.amount": {"100"}, "sum": {"amount"}, "max": {"150"}, "sum-per": {"24h"},
	}
	for _, bad := range [][2]string{{"max", ""}, {"max", "1,5"}, {"sum", ""}, {"sum-per", ""}, {"value.amount", "ten"}, {"count", "0"}, {"calls", "x"}} {
		wrong := maps.Clone(form)
		wrong.Set(bad[0], bad[1])
		dana.do("standing/new?"+wrong.Encode(), nil, 400, `role="alert"`)
		dana.do("standing/new/options", url.Values{"scope": {wrong.Encode()}}, 400, "")
	}
	signed := url.Values{"scope": {form.Encode()}, "seen": {"something else"}}
	dana.do("standing/new/options", signed, 403, "has changed")
	signed.Set("seen", seenOn(dana.do("standing/new?"+form.Encode(), nil, 200, "150")))
	page := find(`/inbox/(standing/\w+)`, dana.signs("standing/new", signed, 200, ""))

	admitted := pay(till.Home, 1, "99.99")
	till.Must("run", string(admitted), "-o", till.Path("packet"))
	till.Says(3, []string{"run", string(pay(till.Home, 2, "99.99"))})
	dana.wantRows(page, "", admitted)
	dana.do("standing", nil, 200, "50.01 left")
	dana.do("actions/"+admitted.Hex(), nil, 200, page)

	if strings.Contains(erin.do(page, nil, 200, "in force"), `id="end"`) {
		t.Error("erin is offered the end of dana's approval")
	}
	erin.signs(page, url.Values{}, 403, "")
	dana.signs(page, url.Values{}, 200, "")
	dana.do(page, nil, 200, "admits nothing more")
	dana.wantRows(page, "", admitted)
	till.Says(3, []string{"run", string(pay(till.Home, 3, "1"))})
	till.Must("verify", till.Path("packet"), "--root", till.Root)
}

func TestNobodyApprovesPastALimitUnawares(t *testing.T) {
	t.Parallel()
	till := newTill(t)
	till.Publish(strings.Replace(till.Read("home/policy.yaml"), "version: 2,", "version: 3, limits: [{sum: amount, max: 500, per: 24h}],", 1))
	till.Show("paid")
	dana := serve(t, till.Home).person("dana").join()
	first, second := pay(till.Home, 1, "450"), pay(till.Home, 2, "100")
	action := "actions/" + second.Hex()
	form := dana.form(action, format.Admit)
	form.Set("binding", "pay")
	till.Must("approve", string(first), "--as", "alice", "--yes")
	till.Must("run", string(first), "-o", till.Path("packet"))
	dana.do("", nil, 200, "450 of 500 used, 50 left")

	dana.do(action+"/options", form, 403, "has changed")
	form.Set("seen", seenOn(dana.do(action, nil, 200, "from 450 to 550")))
	dana.signs(action, form, 200, "")
	till.Must("run", string(second), "-o", till.Path("other"))
}

func TestPasskeysSuspendAndResume(t *testing.T) {
	t.Parallel()
	shop := clitest.NewShop(t)
	shop.Show("paid")
	s := serve(t, shop.Home)
	dana, erin, id := s.person("dana").join(), s.person("erin").join(), shop.Approved()
	form := url.Values{"name": {"actor:agent"}, "reason": {"it is looping"}}
	erin.do("suspend", dana.answer("suspend", form), 403, "signature_invalid")
	dana.do("suspend", dana.answer("sign-in", url.Values{}), 400, "cannot be read")
	dana.signs("suspend", form, 200, "")
	shop.Says(3, []string{"run", id}, "dana suspended")
	erin.do("", nil, 200, "Suspended:")

	form.Set("seen", seenOn(erin.do("suspend", nil, 200, "it is looping")))
	dana.signs("suspend", form, 200, "")
	erin.do("resume/options", form, 403, "suspended anew")
	form.Set("seen", seenOn(erin.do("suspend", nil, 200, "")))
	erin.signs("resume", form, 200, "")
	dana.do("suspend", nil, 200, "signed to resume it")
	shop.Says(3, []string{"run", id})
	dana.signs("resume", form, 200, "")
	dana.do("suspend", nil, 200, "Nothing is suspended")
	shop.Must("run", id, "-o", shop.Path("packet"))
}

func TestWhatCannotRunStaysListedAndSaysWhy(t *testing.T) {
	t.Parallel()
	repo := clitest.NewRepo(t)
	h := clitest.Init(t, "--approver", "alice", "--repo", repo.Dir)
	dana := serve(t, h).person("dana").join()
	approved := func(branch string) attest.ID {
		repo.Branch(branch, branch, "text\n")
		id := propose(h, repo.Merge(branch)...)
		h.Must("approve", string(id), "--as", "alice", "--yes")
		return id
	}
	want := func(id attest.ID, condition string) {
		t.Helper()
		page := dana.do("actions/"+id.Hex(), nil, 200, `id="state">`+condition+"<")
		if situation := find(`(?s)id="situation">(.*?)</p>`, page); strings.Contains(situation, "base_commit") || strings.Contains(page, `class="pill good"`) {
			t.Errorf("an action that is %s looks well, or reads: %s", condition, situation)
		}
		dana.do("", nil, 200, id.Short())
		dana.wantRows("history", "?state="+condition, id)
	}
	won, lost := approved("one"), approved("two")
	h.Must("run", string(won), "-o", h.Path("packet"))
	want(lost, api.Overtaken)
	moved := approved("three")
	repo.Commit("meanwhile", "text\n")
	h.Says(1, []string{"run", string(moved)}, "base_moved")
	want(moved, api.Stalled)
	revoked, stopped := approved("four"), approved("five")
	h.Must("revoke", string(revoked), "--reason", "mistaken")
	want(revoked, api.Revoked)
	h.Must("work", "stop", "default", "--as", "alice", "--reason", "done")
	dana.do("actions/"+stopped.Hex(), nil, 200, `id="state">stopped<`)
	dana.do("", nil, 200, stopped.Short())
}

func TestReplacedDecisionsAreMarkedAndARefusalStands(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dana, action := s.person("dana").join(), s.mail("hello")
	dana.signs(action, dana.form(action, format.Hold), 200, "")
	dana.signs(action, dana.form(action, format.Refuse), 200, "")
	s.Advance(48 * time.Hour)
	dana.signs("sign-in", url.Values{}, 200, "")
	if page := dana.do(action, nil, 200, "You refused."); strings.Count(page, ">replaced<") != 1 || strings.Contains(page, "does not count") {
		t.Errorf("the page reads:\n%s", page)
	}
}

func TestARevokedPhoneIsToldSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dana := s.person("dana").join()
	s.Must("revoke", "dana", "--reason", "compromised")
	dana.do("enrolment", nil, 200, "revoked")
	dana.signs("sign-in", url.Values{}, 403, "no longer counts")
	dana.key = keytest.P256("another")
	dana.signs("sign-in", url.Values{}, 403, "cannot sign in")
}
