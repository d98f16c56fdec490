package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A deployment is what every history starts from.
type deployment struct {
	root    attest.ID
	keys    map[string]keytest.Signer // by principal, and "root"
	cert    map[string]attest.ID
	binding *format.Binding
	ledger  []byte // the SQLite file
}

// The probe reads refunds. Nothing reads payouts, so their outcome is the target's word.
const policyText = `
tools:
  - id: refund
    effect_key: [order]
    target:
      kind: http
      write: {method: POST, url: "https://shop.example/refunds", json: {order: "${order}"}}
      read: {url: "https://shop.example/refunds/${order}", fields: {order: /order, status: /status}}
    expect: {status: {literal: succeeded}}
  - id: payout
    effect_key: [order]
    target:
      kind: http
      write: {method: POST, url: "https://shop.example/payouts", json: {order: "${order}"}}
gatedPermission:
  id: payments
  version: 1
  capabilities: [refund, payout]
  gate: {mode: accountable-human, threshold: 2}
`

const (
	threshold = 2
	day       = 24 * time.Hour
)

var (
	approvers = []string{"alice", "bob", "carol", "dave"}
	founded   = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func found(t *testing.T) *deployment {
	cryptotest.SetGlobalRandom(t, 0)
	d := &deployment{keys: map[string]keytest.Signer{"root": keytest.New(format.SchemeEd25519, "root")}, cert: map[string]attest.ID{}}
	c := testenv.Must(ceremony.Found([]format.Key{d.keys["root"].Key}, 1, founded, nil))
	staff := []format.Certificate{
		{Principal: "agent", Role: format.RoleActor, Profile: format.Default},
		{Principal: "issuer", Role: format.RoleIssuer},
		{Principal: "attestor", Role: format.RoleAttestor},
		{Principal: "journal", Role: format.RoleRevocation},
		{Principal: "gateway", Role: format.RoleGateway},
		{Principal: "probe", Role: format.RoleProbe},
	}
	for _, name := range approvers {
		staff = append(staff, format.Certificate{Principal: name, Role: format.RoleApprover, Human: true, Owners: []string{format.Default}})
	}
	for _, cert := range staff {
		d.keys[cert.Principal] = keytest.New(format.SchemeEd25519, cert.Principal)
		cert.Key = d.keys[cert.Principal].Key
		check(c.Cover(cert, founded, founded, ceremony.MaxLife))
		d.cert[cert.Principal] = c.Drafts()[len(c.Drafts())-1].ID()
	}
	d.root, d.binding = c.Fingerprint(), testenv.Must(testenv.Must(policy.Parse(mux.Kinds(), "policy.yaml", []byte(policyText))).Compile())[0]
	refund := d.binding.Tools["refund"]
	refund.Failure = map[string][]string{"status": {declined}}
	d.binding.Tools["refund"] = refund
	check(c.Publish([]*format.Binding{d.binding}, nil, "init"))

	w := &world{deployment: d, ctx: t.Context(), dir: t.TempDir(), now: founded}
	check(ledger.Create(w.ctx, w.place()))
	w.start()
	check(w.authority.Local().Submit(w.ctx, w.signedByRoot(c)))
	d.ledger = w.stop()
	return d
}

// A world is one history.
type world struct {
	*deployment
	truth
	ctx    context.Context
	random *rand.Rand
	dir    string
	events []string
	tally  tally

	now    time.Time
	skew   map[string]time.Duration // of a party's clock
	cut    map[[2]string]bool       // the links that are partitioned
	strays []func()                 // copies of messages that have yet to arrive
	// Each history has its own share of messages that meet a fault, and leaves
	// some faults out, so that the others get further.
	faultRate float64
	without   map[string]bool
	nested    bool // a move is under way inside another
	calm      bool // the history is ending, and has no more faults

	store     *ledger.Ledger
	authority *authority.Authority
	stations  []*station
	prober    gateway.Prober // nil after a crash
	shop      shop

	published published
	copies    []ledgerCopy
	wentBack  bool       // and has not been resumed
	kept      []evidence // the journal, as those who revoked something saw it
}

// A station is a machine that runs gateways. All have one name, and each its own disk.
type station struct {
	unheard bool // the root last resumed the ledger without its memory
	name    string
	gateway *gateway.Gateway // nil after a crash
	seen    facts            // since the root last resumed the ledger
	fetched facts            // in the last journal that was sent to it
}

// published is what the ledger now has people sign against.
type published struct {
	epoch   attest.ID
	binding *signed.Binding
}

func newWorld(t *testing.T, d *deployment, dir string, seed uint64) *world {
	cryptotest.SetGlobalRandom(t, seed) // so that nonces and ids follow from the seed too
	w := &world{
		deployment: d, truth: newTruth(), ctx: t.Context(), random: rand.New(rand.NewPCG(seed, 0)), dir: dir, tally: tally{},
		now: founded.Add(day), skew: map[string]time.Duration{}, cut: map[[2]string]bool{}, without: map[string]bool{},
		shop:     shop{status: map[string]string{}},
		stations: []*station{{name: "gateway 1", seen: facts{}}, {name: "gateway 2", seen: facts{}}},
	}
	w.faultRate = pick(w, []float64{0.05, 0.15, 0.25, 0.35})
	for _, m := range moves {
		w.without[m.name] = w.chance(m.absent)
	}
	check(os.WriteFile(w.place().Address, d.ledger, 0o600))
	w.start()
	w.reread()
	return w
}

func (w *world) logf(text string, args ...any) {
	w.events = append(w.events, fmt.Sprintf(text, args...))
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, all []T) T { return all[w.random.IntN(len(all))] }

// recent picks one of the last few.
func recent[T any](w *world, all []T) T { return pick(w, all[max(0, len(all)-3):]) }

func (w *world) clock(party string) func() time.Time {
	return func() time.Time { return w.now.Add(w.skew[party]) }
}

func (w *world) place() ledger.Place { return ledger.Place{Address: filepath.Join(w.dir, "ledger.db")} }

// start runs a new authority on the ledger's file.
func (w *world) start() {
	w.store = testenv.Must(ledger.Open(w.ctx, w.place()))
	keys := []attest.Signer{w.keys["issuer"], w.keys["attestor"], w.keys["journal"]}
	w.authority = authority.New(authority.Config{Root: w.root, Ledger: w.store, Keys: func() []attest.Signer { return keys }, Now: w.clock("authority")})
}

// stop ends the authority, and returns the ledger's file.
func (w *world) stop() []byte {
	check(w.store.Close())
	// Closing may interrupt SQLite before it has moved its write-ahead log into the file.
	if _, err := os.Stat(w.place().Address + "-wal"); err == nil {
		check(testenv.Must(ledger.Open(w.ctx, w.place())).Close())
	}
	return testenv.Must(os.ReadFile(w.place().Address))
}

func (w *world) as(principal string) authority.Session {
	return w.authority.As(w.keys[principal].KeyID())
}

func (w *world) ceremony() *ceremony.Ceremony {
	return testenv.Must(ceremony.New(w.root, testenv.Must(w.authority.Local().Roster(w.ctx))))
}

func (w *world) signedByRoot(c *ceremony.Ceremony) *attest.Set {
	set := c.Set()
	testenv.Must(ceremony.Sign(set, func(format.Key) attest.Signer { return w.keys["root"] }))
	return set
}

// reread has people learn the ledger's epoch and binding.
func (w *world) reread() {
	c := w.ceremony()
	w.published = published{c.State.Epoch, c.Bindings(c.Roots, c.State)[0]}
}

// atGateway runs fn in a station's gateway, which may crash.
func (w *world) atGateway(s *station, fn func(*gateway.Gateway)) {
	if s.gateway == nil {
		l := link{w, s.name, s}
		s.gateway = testenv.Must(gateway.New(gateway.Config{
			Root: w.root, Key: w.keys["gateway"], Authority: l, Prober: l, Target: l, Memory: w.memory(s), Now: w.clock(s.name),
		}))
	}
	if survives(func() { fn(s.gateway) }) {
		return
	}
	s.gateway = nil
}

func (w *world) memory(s *station) string { return filepath.Join(w.dir, s.name+".json") }

// atProbe runs fn in the probe, which may crash.
func (w *world) atProbe(fn func(gateway.Prober)) (survived bool) {
	if w.prober == nil {
		l := link{w, "probe", nil}
		w.prober = testenv.Must(gateway.NewProber(gateway.ProbeConfig{Root: w.root, Key: w.keys["probe"], Authority: l, Reader: l, Now: w.clock("probe")}))
	}
	if survived = survives(func() { fn(w.prober) }); !survived {
		w.prober = nil
	}
	return survived
}

// A crash is the panic that ends a gateway or the probe wherever it is.
type crash struct{}

func survives(fn func()) (survived bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (crash{}) {
			panic(cause)
		}
	}()
	fn()
	return true
}
