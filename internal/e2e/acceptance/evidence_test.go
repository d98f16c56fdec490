package acceptance

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/verify"
)

func TestEveryLineOfAPacketIsNeeded(t *testing.T) {
	m := newTeam(t)
	m.merged("one")
	m.merged("two")
	packet, other := slices.Collect(strings.Lines(m.Read("two.jsonl"))), slices.Collect(strings.Lines(m.Read("one.jsonl")))
	verdict := func(lines ...[]string) verify.Verdict {
		set, err := attest.Parse([]byte(strings.Join(slices.Concat(lines...), "")))
		must(t, err)
		return verify.Packet(set, verify.Options{Root: attest.ID(m.Root), Now: m.Now()}).Verdict
	}
	reversed := slices.Clone(packet)
	slices.Reverse(reversed)
	if verdict(packet) != verify.Valid || verdict(reversed, packet) != verify.Valid {
		t.Fatal("the packet is not valid in every order")
	}
	for i, line := range packet {
		substitutes := append(alterations(t, line), "")
		for _, theirs := range other {
			if !slices.Contains(packet, theirs) {
				substitutes = append(substitutes, theirs)
			}
		}
		for _, substitute := range substitutes {
			if verdict(packet[:i], []string{substitute}, packet[i+1:]) == verify.Valid {
				t.Errorf("still valid with line %d\n%s\nreplaced by\n%s", i+1, line, substitute)
			}
		}
	}
}

// alterations returns a line with its payload changed and with its signature
// changed or, if it is unsigned, with a digit changed.
func alterations(t *testing.T, line string) []string {
	e, err := attest.ParseEnvelope([]byte(line))
	if err != nil {
		return []string{strings.NewReplacer(`"index":`, `"index":1`, `"shape":"n`, `"shape":"e`).Replace(line)}
	}
	payload, b64 := format.Bytes(e), base64.StdEncoding.EncodeToString
	altered := bytes.Replace(payload, []byte(`"predicate":{`), []byte(`"predicate":{"ext":{"a":1},`), 1)
	head, sig, ok := strings.Cut(line, `"sig":"`)
	if !ok {
		t.Fatalf("no signature in %s", line)
	}
	return []string{strings.Replace(line, b64(payload), b64(altered), 1), head + `"sig":"` + sig[4:8] + sig[:4] + sig[8:]}
}

func TestAPacketAsPeopleSaveIt(t *testing.T) {
	m := newTeam(t)
	m.merged("one")
	clean := m.Read("one.jsonl")
	var pretty strings.Builder
	for line := range strings.Lines(clean) {
		v := jsontext.Value(line)
		must(t, v.Indent())
		pretty.WriteString(string(v) + "\n")
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"), pretty.String(), string(wide), strings.TrimSpace(clean),
		clean + "{\"somebody\":\"else's\"}\nnot JSON\n",
	} {
		m.verifies(m.Write("saved.jsonl", saved))
	}
	if r := m.Answer(clean, "verify", "-", "--root", strings.ToUpper(m.Root[7:])); r.Exit != 0 {
		t.Errorf("from standard input: %+v", r)
	}
	m.rejects(2, attest.BadInput, m.Write("empty.jsonl", ""))
	m.rejects(2, attest.BadInput, m.Path("absent.jsonl"))
}

func TestTheWrongPinAndTheWrongJournal(t *testing.T) {
	m := newTeam(t)
	packet := m.merged("one")
	stranger := clitest.Init(t)
	m.Fails(1, attest.RootMismatch, "verify", packet, "--root", stranger.Root)
	stranger.Must("journal", "export", "-o", m.Path("foreign.jsonl"))
	m.rejects(5, attest.JournalMissing, packet, "--journal", m.Path("foreign.jsonl"))

	twin := clitest.New(t)
	must(t, os.CopyFS(twin.Dir, os.DirFS(m.Dir)))
	m.Must("revoke", "bob", "--reason", "retired")
	journal, state := m.journal("journal.jsonl", packet), m.Path("state.json")
	m.verifies(packet, "--journal", journal, "--state", state)

	t.Log("cut, with or without its head")
	for line := range strings.Lines(m.Read("journal.jsonl")) {
		cut := m.Write("cut.jsonl", strings.Replace(m.Read("journal.jsonl"), line, "", 1))
		if e, err := attest.ParseEnvelope([]byte(line)); err == nil && format.KindOf(e) == format.KindHead {
			m.rejects(5, attest.JournalMissing, packet, "--journal", cut)
		} else if strings.Contains(line, `"op":"revoke"`) {
			m.rejects(5, attest.JournalIncomplete, packet, "--journal", cut)
		}
	}

	t.Log("rolled back")
	m.rejects(5, attest.JournalRolledBack, packet, "--state", state)

	t.Log("forked")
	twin.Must("revoke", "alice", "--reason", "retired")
	twin.Must("journal", "export", "-o", m.Path("fork.jsonl"), packet)
	m.rejects(1, attest.JournalForked, packet, "--journal", m.Path("fork.jsonl"), "--state", state)
	m.rejects(1, attest.JournalForked, packet, "--journal", m.Write("both.jsonl", m.Read("fork.jsonl")+m.Read("journal.jsonl")))
	m.verifies(packet, "--journal", journal, "--state", state)

	t.Log("a newer root overrides the memory")
	twin.Must("root", "rotate")
	twin.Must("journal", "export", "-o", m.Path("fork.jsonl"), packet)
	m.verifies(packet, "--journal", m.Path("fork.jsonl"), "--state", state)
	m.rejects(5, attest.JournalRolledBack, packet, "--journal", journal, "--state", state)
}

func TestAYearLater(t *testing.T) {
	m := newTeam(t)
	packet := m.merged("one")
	m.Advance(365 * 24 * time.Hour)
	contains(t, m.Fails(5, attest.HeadStale, "verify", packet, "--root", m.Root), "countersign refresh", "--allow-stale")
	contains(t, m.Must("verify", packet, "--root", m.Root, "--allow-stale"), "valid as of")
	m.verifies(packet, "--at", time.Now().UTC().Format(time.RFC3339))
	contains(t, m.Fails(6, attest.Unavailable, "journal", "export", "-o", m.Path("none.jsonl")), "key renew")
	m.Must("key", "renew")
	m.rejects(5, attest.HeadStale, packet, "--journal", m.journal("no-proofs.jsonl"))
	m.verifies(packet, "--journal", m.journal("journal.jsonl", packet))
	m.verifies(m.merged("two"))
}

func TestRevocationGoesByLogOrder(t *testing.T) {
	m := newTeam(t)
	first := m.merged("one")
	m.Advance(time.Hour)
	since := m.Now().UTC().Format(time.RFC3339)
	second := m.merged("two")
	next := m.approved("feature")
	journal := func() string { return m.journal("journal.jsonl", first, second) }

	plan := m.Must("revoke", "bob", "--since", since, "--dry-run")
	if strings.Count(plan, "Voids") != 1 || !strings.Contains(plan, "binding merge unreachable") {
		t.Errorf("the dry run says:\n%s", plan)
	}
	contains(t, m.Must("show", next), "ready")

	m.Must("revoke", "bob", "--reason", "retired")
	m.stopped(next, 1, attest.Revoked)
	m.verifies(second, "--journal", journal())

	m.Must("revoke", "bob", "--reason", "compromised", "--since", since)
	m.verifies(first, "--journal", journal())
	m.rejects(1, attest.Revoked, second, "--journal", journal())
	m.rejects(1, attest.Revoked, second, "--journal", journal(), "--at", since)

	m.Must("revoke", "probe", "--reason", "compromised", "--all")
	m.rejects(1, attest.Revoked, first, "--journal", journal())
}

func TestWhoMayRevoke(t *testing.T) {
	m := newTeam(t)
	decision := m.approve(m.propose("feature"), "alice")
	m.Fails(1, attest.Forbidden, "revoke", decision, "--reason", "withdrawn", "--as", "bob")
	m.Fails(1, attest.Forbidden, "revoke", "alice", "--reason", "retired", "--as", "agent")
	m.Fails(1, attest.Forbidden, "revoke", decision, "--reason", "withdrawn", "--as", "alice", "--all")
	m.Fails(2, attest.NotFound, "revoke", "alicia", "--reason", "retired")
	m.Fails(2, attest.BadInput, "revoke", "alice", "--reason", "she left")
	m.Must("revoke", decision, "--reason", "withdrawn", "--as", "alice")
}

// A thief has every role's old key, and makes a packet that looks as old as a real one.
func TestOldKeysCannotInventHistory(t *testing.T) {
	for name, end := range map[string]func(*team){
		"expired": func(m *team) {
			m.Advance(60 * 24 * time.Hour)
			m.Must("key", "renew")
		},
		"revoked": func(m *team) {
			m.Must("key", "new", "journal-2", "--role", "revocation")
			for _, name := range []string{"agent", "alice", "bob", "issuer", "attestor", "gateway", "probe", "journal"} {
				m.Must("revoke", name, "--reason", "retired")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTeam(t)
			thief := &team{clitest.New(t), t, m.repo}
			must(t, os.CopyFS(thief.Dir, os.DirFS(m.Dir)))
			must(t, os.Remove(thief.Path("home/keys/root.key")))
			genuine := m.merged("one")
			end(m)
			forged := thief.merged("two")

			// With the real journal it fails, whatever the verifier will put up with.
			journal := m.journal("journal.jsonl", genuine, forged)
			m.verifies(genuine, "--journal", journal)
			for _, more := range [][]string{nil, {"--allow-stale"}} {
				if r := m.Run(append([]string{"verify", forged, "--root", m.Root, "--journal", journal}, more...)...); r.Exit == 0 && (name == "revoked" || more == nil) {
					t.Errorf("with %q: %+v", more, r)
				}
			}
			// Nor does it help to sign a head that lasts longer than the key.
			head := only[format.Head](t, readSet(t, forged))
			head.NotAfter = format.At(m.Now().Add(200 * 24 * time.Hour))
			lasting, err := signed.Sign(head, thief.Open().Named("journal"))
			must(t, err)
			padded := m.Write("padded.jsonl", thief.Read("two.jsonl")+string(attest.NewSet(lasting).Bytes()))
			if r := m.Run("verify", padded, "--root", m.Root, "--journal", journal); r.Exit == 0 {
				t.Errorf("under a lasting head: %+v", r)
			}
		})
	}
}

func TestInTotoAcceptsEveryStatement(t *testing.T) {
	m := newTeam(t)
	set := readSet(t, m.merged("one"))
	change, err := m.Open().Client(t.Context(), nil)
	must(t, err)
	var revoked struct {
		Change string `json:"change"`
	}
	m.JSON(&revoked, "revoke", "bob", "--reason", "retired")
	e, err := change.Resolve(t.Context(), revoked.Change, format.KindChange)
	must(t, err)
	set.Add(e)

	kinds := map[format.Kind]bool{}
	for e := range set.All() {
		var s intoto.Statement
		must(t, protojson.Unmarshal(format.Bytes(e), &s))
		must(t, s.Validate())
		kinds[format.KindOf(e)] = true
	}
	if len(kinds) != 13 {
		t.Errorf("only these kinds were tried: %v", kinds)
	}
}

func TestSecretsReachNoEvidence(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer CANARY-token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"order":"17","card":"CANARY-reply"}`)
	}))
	defer server.Close()
	h := clitest.Init(t, "--approver", "alice")
	h.Write("home/config.yaml", h.Read("home/config.yaml")+"targets: {http: [{url: '"+server.URL+"', token: {file: '"+h.Write("token", "CANARY-token")+"'}}]}\n")
	h.Publish(`
tools:
  - id: refund
    class: irreversible
    target:
      kind: http
      write: {method: POST, url: "` + server.URL + `/refunds", json: {order: "${order}", note: "${/note}"}}
      read: {url: "` + server.URL + `/refunds/${order}", fields: {order: /order}}
gatedPermission: {id: refunds, version: 1, capabilities: [refund], gate: {threshold: 1}}
`)
	id := h.Must("propose", "refund", "--arg", "order=17", "--arg", "note=CANARY-argument")
	h.Must("approve", id, "--as", "alice", "--yes")
	talk := h.Run("run", id, "-o", h.Path("packet.jsonl"))
	h.Must("verify", h.Path("packet.jsonl"), "--root", h.Root)
	h.Must("journal", "export", "-o", h.Path("journal.jsonl"), h.Path("packet.jsonl"))

	public := talk.Stdout + talk.Stderr + h.Read("packet.jsonl") + h.Read("journal.jsonl")
	for e := range readSet(t, h.Path("packet.jsonl")).All() {
		public += string(format.Bytes(e))
	}
	db, err := sql.Open("sqlite", h.Path("home/ledger.db"))
	must(t, err)
	defer db.Close()
	var objects, salt string
	must(t, db.QueryRowContext(t.Context(), `SELECT group_concat(data), (SELECT salt FROM arguments) FROM objects`).Scan(&objects, &salt))
	set, err := attest.Parse([]byte("[" + objects + "]"))
	must(t, err)
	for e := range set.All() {
		public += string(format.Bytes(e))
	}
	if public += objects; strings.Contains(public, "CANARY") || strings.Contains(public, base64.StdEncoding.EncodeToString([]byte(salt))) {
		t.Errorf("a secret is in:\n%s", public)
	}
	contains(t, h.Must("show", id), "CANARY-argument") // the approver does see it
}
