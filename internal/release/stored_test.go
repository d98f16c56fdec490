package release

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/probe"
)

var store = flag.String("store", "", "write what this release stores to a new folder of testdata/stored")

// A label says what is in a stored folder. Its keys protect nothing.
type label struct {
	Time                           time.Time
	Root                           string
	Spent, Ready, Waiting, Refused string // actions
	// Answers has the JSON that commands printed, by their arguments.
	Answers map[string]jsontext.Value
}

func TestStore(t *testing.T) {
	if *store == "" {
		t.Skip("only a release stores anything, with -store")
	}
	dir := testenv.Must(filepath.Abs(filepath.Join("testdata", "stored", *store)))
	h := clitest.Init(t, "--approver", "alice", "--approver", "bob")
	h.Publish(string(testenv.ReadFile(t, "../../examples/refund/policy.yaml")))
	t.Chdir(h.Path(""))
	l := label{Root: h.Root, Spent: propose(h, "ord_1"), Ready: propose(h, "ord_2"), Waiting: propose(h, "ord_3"), Refused: propose(h, "ord_4")}
	h.Must("approve", l.Spent, "--as", "bob", "--yes")
	h.Must("approve", l.Ready, "--as", "alice", "--yes")
	h.Must("refuse", l.Refused, "--as", "alice", "--reason", "sent twice")
	h.Must("approve", "--standing", "--as", "alice", "--match", "order=ord_9*", "--for", "8h", "--count", "1", "--yes")
	run(t, h, l.Spent, "")
	h.Must("revoke", "bob", "--reason", "retired")
	h.Must("export", l.Spent, "-o", "packet.intoto.jsonl")
	h.Must("journal", "export", "-o", "journal.jsonl")
	h.Must("export", "--dir", "export")
	h.Must("ledger", "backup", "-o", "ledger.backup")
	h.Must("verify", "packet.intoto.jsonl", "--root", l.Root, "--state", "state.json")

	l.Time, l.Answers = h.Now(), map[string]jsontext.Value{}
	for _, args := range []string{
		"verify packet.intoto.jsonl --journal journal.jsonl --state state.json --root " + l.Root, "audit export --root " + l.Root,
		"show " + l.Spent, "show " + l.Ready, "show " + l.Waiting, "show " + l.Refused, "pending", "key list", "policy show",
	} {
		l.Answers[args] = jsontext.Value(h.Must(append(strings.Fields(args), "--json")...))
	}
	h.Write("label.json", string(testenv.Must(json.Marshal(l, json.Deterministic(true), jsontext.Multiline(true))))+"\n")
	if err := errors.Join(os.Remove("home/.gitignore"), os.CopyFS(dir, os.DirFS("."))); err != nil {
		t.Fatal(err)
	}
}

// stored returns a copy of a release's folder, at the time when it was written.
func stored(t *testing.T, dir string) (h *clitest.Home, l label) {
	h = clitest.New(t)
	if err := os.CopyFS(h.Path(""), os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	private := func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) } // git keeps no modes
	if err := filepath.WalkDir(h.Dir, private); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(h.Read("label.json")), &l); err != nil {
		t.Fatal(err)
	}
	h.Root = l.Root
	h.Advance(time.Until(l.Time))
	t.Chdir(h.Path(""))
	return h, l
}

func eachRelease(t *testing.T, test func(*testing.T, *clitest.Home, label)) {
	dirs := testenv.Must(filepath.Glob("testdata/stored/*"))
	if len(dirs) == 0 {
		t.Fatal("no release has stored anything")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			h, l := stored(t, dir)
			test(t, h, l)
		})
	}
}

func TestCommandsStillSayWhatTheySaid(t *testing.T) {
	eachRelease(t, func(t *testing.T, h *clitest.Home, l label) {
		for args, answer := range l.Answers {
			var was, is any
			if exit := h.JSON(&is, strings.Fields(args)...); exit != 0 || json.Unmarshal(answer, &was) != nil {
				t.Fatalf("%s exited with %d: %v", args, exit, is)
			}
			holds(t, args+": ", is, was)
		}
	})
}

// holds checks that an answer has all that an older one had. Wording may
// change, and so may the time of asking. An answer may also admit to more that
// was taken on trust, or that a check had nothing to compare.
func holds(t *testing.T, at string, is, was any) {
	switch was := was.(type) {
	case map[string]any:
		members, _ := is.(map[string]any)
		for name, member := range was {
			if _, present := members[name]; !present || !slices.Contains([]string{"message", "omits", "at", "time", "trusted"}, name) {
				holds(t, at+"."+name, members[name], member)
			}
		}
	case []any:
		items, _ := is.([]any)
		if strings.HasSuffix(at, ".checks") { // a later release may make more
			name := func(check any) any { return check.(map[string]any)["name"] }
			items = slices.DeleteFunc(items, func(check any) bool {
				return !slices.ContainsFunc(was, func(old any) bool { return name(old) == name(check) })
			})
		}
		if len(items) != len(was) {
			t.Errorf("%s has %d items, and had %d", at, len(items), len(was))
			return
		}
		for i := range was {
			holds(t, at+"[]", items[i], was[i])
		}
	default:
		if is != was && (was != "passed" || is != "not_run") {
			t.Errorf("%s is %v, and was %v", at, is, was)
		}
	}
}

func TestAHomeCarriesOn(t *testing.T) {
	eachRelease(t, func(t *testing.T, h *clitest.Home, l label) {
		run(t, h, l.Spent, attest.ActionSpent)
		run(t, h, l.Ready, "")
		if h.Run("approve", l.Waiting, "--as", "bob", "--yes").Exit == 0 {
			t.Error("bob is no longer revoked")
		}
		h.Must("approve", l.Waiting, "--as", "alice", "--yes")
		run(t, h, l.Waiting, "")
		run(t, h, propose(h, "ord_90"), "") // on the standing decision
		run(t, h, propose(h, "ord_91"), attest.BudgetExceeded)
		h.Fails(1, attest.EffectKeyTaken, "propose", "payments.refund", "--arg", "order=ord_1", "--arg", "amount=1", "--arg", "currency=EUR", "--arg", "note=")
		h.Must("policy", "check", filepath.Join(h.Dir, home.PolicyFile))
		h.Must("export", l.Spent, "-o", "again.intoto.jsonl")
		h.Must("verify", "again.intoto.jsonl", "--root", l.Root, "--state", "state.json")
		h.Must("export", "--dir", "later")
		h.Must("audit", "later", "--root", l.Root, "--state", "state.json")
	})
}

func TestAPacketIsRefreshedAYearOn(t *testing.T) {
	eachRelease(t, func(t *testing.T, h *clitest.Home, l label) {
		h.Advance(365 * 24 * time.Hour)
		h.Must("key", "renew")
		h.Must("journal", "publish", "feed")
		h.Must("refresh", "packet.intoto.jsonl", "--from", "feed", "--root", l.Root, "--state", "state.json")
		h.Must("verify", "packet.intoto.jsonl", "--root", l.Root, "--state", "state.json")
		h.Must("extract", "export", l.Spent, "-o", "extracted.intoto.jsonl")
		h.Must("verify", "extracted.intoto.jsonl", "--root", l.Root, "--allow-stale")
	})
}

func TestABackupStillRestores(t *testing.T) {
	eachRelease(t, func(t *testing.T, h *clitest.Home, l label) {
		h.Fails(3, attest.LedgerFrozen, "ledger", "restore", "ledger.backup", "--ledger", h.Path("restored.db"))
		h.Must("ledger", "resume", "--yes")
		h.Must("export", l.Spent, "-o", "again.intoto.jsonl")
		h.Must("verify", "again.intoto.jsonl", "--root", l.Root)
		run(t, h, l.Spent, attest.ActionSpent)
	})
}

func propose(h *clitest.Home, order string) string {
	return h.Must("propose", "payments.refund", "--arg", "order="+order, "--arg", "amount=42.50", "--arg", "currency=EUR", "--arg", "note=broken")
}

// run runs an action with the home's own keys and memory, on a target that is in this process.
func run(t *testing.T, h *clitest.Home, action string, want attest.Reason) {
	t.Helper()
	opened, ctx := testenv.Must(home.Open(h.Dir, home.Env{Now: h.Now})), t.Context()
	defer opened.Close()
	writer, reader := testenv.Must(opened.Identity(ctx, home.Who{Role: format.RoleGateway})), testenv.Must(opened.Identity(ctx, home.Who{Role: format.RoleProbe}))
	root, authority := attest.ID(h.Root), testenv.Must(opened.Authority(ctx, writer))
	report, err := testenv.Must(gateway.New(gateway.Config{
		Root: root, Key: writer, Authority: authority, Memory: opened.Path("checkpoint.json"), Target: payments{}, Now: h.Now,
		Prober: testenv.Must(gateway.NewProber(gateway.ProbeConfig{Root: root, Key: reader, Authority: authority, Reader: payments{}, Now: h.Now})),
	})).Run(ctx, attest.ID(action))
	if err == nil {
		err = report.Err()
	}
	if attest.ReasonOf(err) != want {
		t.Errorf("got %v, want %q", err, want)
	}
}

type payments struct{}

func (p payments) Prepare(context.Context, *gateway.Call) (gateway.Write, error) { return p, nil }
func (payments) Send(context.Context) gateway.Result {
	return gateway.Result{Dispatch: gateway.Acknowledged}
}
func (payments) Close() {}

func (payments) Read(_ context.Context, q *probe.Query) (*probe.Reading, error) {
	return &probe.Reading{Fields: map[string]string{"order": q.Fields["order"], "amount": "42.50", "currency": "EUR", "status": "succeeded"}}, nil
}
