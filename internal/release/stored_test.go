package release

import (
	"context"
	"errors"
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

// A label says what is in a stored folder. Its keys protect nothing.
type label struct {
	Time                           time.Time
	Root                           string
	Spent, Ready, Waiting, Refused string // actions
	Merged, Published, Called      string // actions that version 0.1.0 did not have
	// Answers has the JSON that commands printed, by their arguments.
	Answers map[string]jsontext.Value
}

func readJSON[T any](t *testing.T, path ...string) (v T) {
	t.Helper()
	if err := json.Unmarshal(testenv.ReadFile(t, path...), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// copyPrivately copies a folder that holds keys, since git keeps no modes.
func copyPrivately(t *testing.T, to, from string) {
	t.Helper()
	private := func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }
	if err := errors.Join(os.CopyFS(to, os.DirFS(from)), filepath.WalkDir(to, private)); err != nil {
		t.Fatal(err)
	}
}

// stored returns a copy of a release's folder, at the time when it was written.
func stored(t *testing.T, dir string) (h *clitest.Home, l label) {
	h, l = clitest.New(t), readJSON[label](t, dir, "label.json")
	copyPrivately(t, h.Path(""), dir)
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
			free := slices.Contains([]string{"message", "omits", "at", "time", "trusted"}, name) || name == "subject" && strings.HasSuffix(at, ".changes[]")
			if _, present := members[name]; !present || !free {
				holds(t, at+"."+name, members[name], member)
			}
		}
	case []any:
		items, _ := is.([]any)
		// A later release may make more checks, and list more kinds of change.
		if key := map[string]string{".checks": "name", ".changes": "entry"}[filepath.Ext(at)]; key != "" {
			name := func(item any) any { return item.(map[string]any)[key] }
			items = slices.DeleteFunc(items, func(item any) bool {
				return !slices.ContainsFunc(was, func(old any) bool { return name(old) == name(item) })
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

func refund(order, amount string) []string {
	return []string{"propose", "payments.refund", "--arg", "order=" + order, "--arg", "amount=" + amount, "--arg", "currency=EUR", "--arg", "note=broken"}
}

func propose(h *clitest.Home, order string) string { return h.Must(refund(order, "42.50")...) }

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
