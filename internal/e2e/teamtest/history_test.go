//go:build unix

package teamtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A listed is an action as log and pending print it.
type listed struct {
	Action    attest.ID `json:"action"`
	Condition string    `json:"condition"`
}

type logPage struct {
	Actions []listed `json:"actions"`
	Next    string   `json:"next"`
}

// logs checks that log lists just these actions, in this order.
func logs(t *testing.T, h *clitest.Home, filters string, want ...string) {
	t.Helper()
	var page logPage
	exit := h.JSON(&page, strings.Fields("log "+filters)...)
	var got []string
	for _, a := range page.Actions {
		got = append(got, string(a.Action))
	}
	if exit != 0 || !slices.Equal(got, want) {
		t.Errorf("log %s exited with %d and listed\n%q, want\n%q", filters, exit, got, want)
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func shortOf(id string) string { return attest.ID(id).Short() }

const notesPolicy = `tools:
  - {id: notes.write, class: write-internal, fields: {name: {from: /name}}}
  - {id: books.write, class: write-internal, fields: {name: {from: /name}}}
scopes: [{id: notes, classes: [write-internal]}, {id: books, classes: [write-internal]}]
gatedPermissions:
  - {id: notes, version: 1, scope: notes, capabilities: [notes.write], gate: {decisions: standing}}
  - {id: books, version: 1, scope: books, capabilities: [books.write], gate: {threshold: 2}}
`

func notesHome(t *testing.T, args ...string) *clitest.Home {
	h := clitest.Init(t, append([]string{"--approver", "owner"}, args...)...)
	for _, name := range []string{"alice", "bob"} {
		h.Must("key", "new", name, "--role", "approver", "--owner", "*")
	}
	h.Publish(notesPolicy)
	return h
}

func TestLogFindsWhatHappened(t *testing.T) {
	t.Parallel()
	for name, ledger := range map[string]func(*testing.T) []string{
		"SQLite": func(*testing.T) []string { return nil },
		"PostgreSQL": func(t *testing.T) []string {
			return []string{"--ledger", pgtest.WithPassword(pgtest.Start(t).NewDatabase(t))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := notesHome(t, ledger(t)...)
			propose := func(tool, name string) string {
				h.Advance(time.Hour)
				return h.Must("propose", tool, "--arg", "name="+name)
			}
			refused := propose("books.write", "Ledger")
			h.Must("refuse", refused, "--as", "bob", "--reason", "wrong quarter")
			standing := h.Must("approve", "--standing", "--binding", "notes", "--match", "name=todo", "--as", "alice", "--yes")
			counted := propose("notes.write", "todo")
			a := testenv.Must(h.Open().Authority(t.Context(), testenv.Must(h.Open().Identity(t.Context(), home.Who{Role: format.RoleActor}))))
			testenv.Must(a.Count(t.Context(), attest.ID(counted)))
			ready, waiting := propose("notes.write", "todo"), propose("notes.write", "diary")

			logs(t, h, "", waiting, ready, counted, refused)
			logs(t, h, "--since 90m", waiting, ready)
			logs(t, h, "--since 150m --until 30m", ready, counted)
			logs(t, h, "--tool books.write", refused)
			logs(t, h, "--field name=todo", ready, counted)
			logs(t, h, "--approver alice", ready, counted)
			logs(t, h, "--approver bob", refused)
			logs(t, h, "--awaits bob", waiting)
			logs(t, h, "--state refused,waiting", waiting, refused)
			logs(t, h, "--state unresolved")
			logs(t, h, "--actor nobody")
			logs(t, h, "--search QUARTER", refused)
			logs(t, h, "--search "+shortOf(ready), ready)
			logs(t, h, "--under "+standing, counted)
			var page logPage
			h.JSON(&page, "log", "--limit", "3")
			logs(t, h, "--after "+page.Next, refused)
			for _, bad := range []string{"--state done", "--since soon", "--after x", "--limit 0", "--field name", "--since 1h --until 2h"} {
				h.Says(2, strings.Fields("log "+bad))
			}

			h.Says(0, []string{"log"}, "alice (standing)", "bob (refuse)", "name=Ledger")
			lacks(t, h.Says(0, []string{"pending", "--field", "name=diary"}, shortOf(waiting), "name=diary"), shortOf(ready))
			h.Says(0, []string{"work", "list"}, "default", "open")
			if all := testenv.Must(a.Standing(t.Context())); len(all) != 1 || all[0].Effects != 1 || all[0].BindingName != "notes" || all[0].Time == 0 {
				t.Errorf("the standing decisions are %+v", all)
			}
		})
	}
}

func TestHistoryShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	t.Parallel()
	h := notesHome(t)
	h.Must("key", "new", "carol", "--role", "approver", "--owner", "books")
	note := h.Must("propose", "notes.write", "--arg", "name=a")
	h.Advance(time.Minute)
	book := h.Must("propose", "books.write", "--arg", "name=b")
	h.Must("approve", "--standing", "--binding", "notes", "--match", "name=z", "--as", "alice", "--yes")
	h.Must("key", "new", "other", "--role", "actor")
	logs(t, h, "--as alice", book, note)
	logs(t, h, "--as carol", book)
	logs(t, h, "--as other")
	logs(t, h, "--as other --actor agent")
	h.Says(0, []string{"status", "--as", "carol"}, "1 waiting (1 for you)")
	carol := testenv.Must(h.Open().Identity(t.Context(), home.Who{Principal: "carol"}))
	a := testenv.Must(h.Open().Authority(t.Context(), carol))
	if all := testenv.Must(a.Standing(t.Context())); len(all) != 0 {
		t.Errorf("carol sees %+v", all)
	}
	if err := a.Setback(t.Context(), attest.ID(book), &attest.Error{Reason: "no"}); attest.ReasonOf(err) != attest.Forbidden {
		t.Errorf("an approver's setback: %v", err)
	}
	h.Must("key", "new", "stranger", "--role", "gateway")
	a = testenv.Must(h.Open().Authority(t.Context(), testenv.Must(h.Open().Identity(t.Context(), home.Who{Principal: "stranger"}))))
	if err := a.Setback(t.Context(), attest.ID(book), &attest.Error{Reason: "no"}); attest.ReasonOf(err) != attest.GrantAudience {
		t.Errorf("another gateway's setback: %v", err)
	}
}

func TestAnActionThatDidNotRunSaysWhy(t *testing.T) {
	t.Parallel()
	repo := clitest.NewRepo(t)
	repo.Branch("second", "second.txt", "2")
	h := clitest.Init(t, "--repo", repo.Dir, "--approver", "alice")
	approved := func(branch string) string {
		id := h.Must(repo.Merge(branch)...)
		h.Must("approve", id, "--as", "alice", "--yes")
		return id
	}
	says := func(id, condition string, parts ...string) {
		t.Helper()
		logs(t, h, "--as alice --approver alice --state "+condition, id)
		shown := h.Says(0, []string{"show", id, "--as", "alice"}, append(parts, condition+": ", "into main", "alice: admit")...)
		lacks(t, shown, "refused", "ready", "countersign release", `["`)
	}
	first, second := approved("feature"), approved("second")

	base := repo.Main()
	repo.Commit("other.txt", "moved")
	h.Fails(1, "base_moved", "run", first)
	says(first, "stalled", "main has moved", "propose the merge again")
	h.Says(0, []string{"pending", "--state", "stalled"}, shortOf(first), "stalled: main has moved")
	h.Says(0, []string{"status"}, "1 ready to run, 1 stuck", "main has moved")
	repo.Git("reset", "--hard", base)
	h.Must("run", first)
	logs(t, h, "--state confirmed", first)
	says(second, "overtaken", shortOf(first)+" came first", "propose it again")

	revoked := approved("second")
	h.Must("revoke", revoked, "--reason", "withdrawn")
	says(revoked, "revoked", "proposed again")
	stopped := approved("second")
	h.Must("work", "stop", "default", "--as", "alice", "--reason", "freeze")
	h.Says(0, []string{"show", stopped, "--as", "alice"}, "stopped: ", "freeze", "work open")
	h.Says(0, []string{"log", "--as", "alice", "--state", "stopped"}, shortOf(stopped))
	h.Says(0, []string{"work", "list"}, "stopped: freeze")
}

func TestStatusNamesWhatNeedsAttention(t *testing.T) {
	t.Parallel()
	h := notesHome(t)
	h.Says(0, []string{"status"}, "0 waiting", "Nothing else needs attention")
	id := h.Must("propose", "books.write", "--arg", "name=b")
	h.Must("approve", id, "--as", "alice", "--yes")
	h.Says(0, []string{"approve", id, "--as", "bob", "--yes"}, "when the agent makes the call again")
	h.Must("revoke", "bob", "--reason", "withdrawn")
	h.Says(0, []string{"pending"}, shortOf(id), "stranded", "key certify")
	h.Says(0, []string{"status"}, "1 stuck", "binding books", "1 of the 2")

	h.Must("key", "new", "carol", "--role", "approver", "--owner", "*", "--for", "3h")
	h.Must("key", "new", "dave", "--role", "approver", "--owner", "*", "--for", "3h")
	h.Must("revoke", "dave", "--reason", "withdrawn")
	h.Must("approve", id, "--as", "carol", "--yes")
	logs(t, h, "--state ready", id)
	h.Advance(150 * time.Minute)
	h.Must("suspend", "agent", "--as", "alice")
	lacks(t, h.Says(0, []string{"status"}, "carol", " ends ", "alice suspended"), "dave", "Too few")
	lacks(t, h.Says(0, []string{"doctor"}, "of carol is certified only until"), "of dave")

	shop := clitest.NewShop(t)
	unresolved := shop.Unresolved()
	shop.Says(0, []string{"status"}, "1 unresolved", shortOf(unresolved))
}

func TestRefuseTakesSeveralIDs(t *testing.T) {
	t.Parallel()
	h := notesHome(t)
	var ids []string
	for _, name := range []string{"a", "b", "c"} {
		ids = append(ids, h.Must("propose", "books.write", "--arg", "name="+name))
	}
	h.Says(2, []string{"refuse", ids[0], "ffffffffff", "--as", "alice"}, "nothing was refused")
	logs(t, h, "--state refused")
	h.Must("refuse", ids[0], ids[1], ids[0], "--as", "alice")
	h.Says(1, []string{"refuse", ids[1], ids[2], "--as", "bob"}, "1 of 2 were not refused")
	logs(t, h, "--approver bob --state refused", ids[2])
}

func TestPolicyShowShowsWhatIsPublished(t *testing.T) {
	t.Parallel()
	h := notesHome(t)
	lacks(t, h.Says(0, []string{"policy", "show"}, "binding books, version 1"), "says otherwise")
	for _, stale := range []string{strings.ReplaceAll(notesPolicy, "version: 1", "version: 7"), "tools: ["} {
		h.Write("home/policy.yaml", stale)
		lacks(t, h.Says(0, []string{"policy", "show"}, "binding books, version 1", "says otherwise"), "version 7")
	}
}
