// Package audittest writes logs for tests and benchmarks of the audit. Its
// authority holds genuine keys and checks nothing, so it can break any rule.
package audittest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/assess/exporter"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
)

// Start is when every log begins.
var Start = format.At(time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC))

const life = 90 * 24 * time.Hour

// A Forge is an authority with every key of its deployment.
type Forge struct {
	Root    attest.ID
	Now     format.Time
	Epoch   attest.ID
	Visit   attest.ID        // that new decisions name
	Binding *attest.Envelope // the last that was published
	Counts  map[attest.ID]int64
	Hidden  int // how many of the journal's last entries its tree leaves out

	t         testing.TB
	published *attest.Set
	held      map[attest.ID]*attest.Envelope
	records   map[attest.ID][]byte
	receipts  map[attest.ID]attest.ID
	certs     map[string]attest.ID
	keys      map[string]attest.Signer
	entries   []journal.Traced
	tip       format.Tip

	size   int64
	hashes []tlog.Hash
	page   *api.LogPage // the last; those before it are files, so that a long log fits
	pages  string
}

// New begins a log with a root, its keys and a binding. The actor is agent,
// and the approvers are alice and bob.
func New(t testing.TB) *Forge {
	f := &Forge{
		t: t, Now: Start, Counts: map[attest.ID]int64{}, published: new(attest.Set), certs: map[string]attest.ID{}, keys: map[string]attest.Signer{},
		page: &api.LogPage{Statements: new(attest.Set)}, pages: t.TempDir(),
	}
	f.Forget()
	root := &format.Root{Keys: []format.Key{f.key("root")}, MaxLife: map[format.Role]int64{}, Origin: "countersign/test", Threshold: 1, Version: 1}
	for _, role := range format.Roles {
		root.MaxLife[role] = format.Seconds(life)
	}
	f.Root = f.Journal(f.Sign("root", root), format.Entry{Op: format.OpRoot}).ID()
	f.Certify(format.Certificate{Principal: "agent", Role: format.RoleActor, Profile: format.Default})
	for _, name := range []string{"alice", "bob"} {
		f.Certify(format.Certificate{Principal: name, Role: format.RoleApprover, Human: true, Owners: []string{format.Default}})
	}
	roles := []format.Role{format.RoleIssuer, format.RoleAttestor, format.RoleGateway, format.RoleProbe, format.RoleRevocation}
	for i, name := range []string{"issuer", "attestor", "gateway", "probe", "journal"} {
		f.Certify(format.Certificate{Principal: name, Role: roles[i]})
	}
	f.Publish(nil)
	return f
}

func (f *Forge) must(err error) {
	if f.t.Helper(); err != nil {
		f.t.Fatal(err)
	}
}

func (f *Forge) key(name string) format.Key {
	signer := keytest.New(format.SchemeEd25519, name)
	f.keys[name] = signer
	return signer.Key
}

// Advance moves the log's clock.
func (f *Forge) Advance(d time.Duration) { f.Now = f.Now.Add(d) }

// Forget frees every statement but the journal's.
func (f *Forge) Forget() {
	f.held, f.records, f.receipts = map[attest.ID]*attest.Envelope{}, map[attest.ID][]byte{}, map[attest.ID]attest.ID{}
}

// Certificate returns the id of a principal's latest.
func (f *Forge) Certificate(name string) attest.ID { return f.certs[name] }

// Holder returns a copy of what that certificate says.
func (f *Forge) Holder(name string) format.Certificate {
	return *body[*format.Certificate](f.published.Find(f.certs[name]))
}

// Sign signs a statement with a principal's key, and does not log it.
func (f *Forge) Sign(name string, p format.Predicate) *attest.Envelope {
	e, err := signed.Sign(p, f.keys[name])
	f.must(err)
	f.held[e.ID()] = e
	return e
}

// Certify publishes a certificate for a key that follows from its principal.
func (f *Forge) Certify(c format.Certificate) {
	c.Key, c.Root, c.NotBefore, c.NotAfter = f.key(c.Principal), f.Root, f.Now, f.Now.Add(life)
	f.certs[c.Principal] = f.Journal(f.Sign("root", &c), format.Entry{Op: format.OpCertificate}).ID()
}

// Journal logs a statement under an entry, which it links and dates.
func (f *Forge) Journal(e *attest.Envelope, entry format.Entry) *attest.Envelope {
	entry.ID, entry.Index, entry.Previous, entry.Time, entry.Type = e.ID(), f.size, f.tip.Hash, f.Now, format.KindEntry.Type()
	line, err := format.Marshal(entry)
	f.must(err)
	f.entries, f.tip = append(f.entries, journal.Traced{Entry: &entry, Line: line}), format.Tip{Hash: format.Sum(line), Length: f.tip.Length + 1}
	f.published.Add(e)
	return f.Log(e)
}

func (f *Forge) state() attest.ID {
	return journal.NewTree(f.entries[:len(f.entries)-f.Hidden]...).Hash()
}

// Commit appends the state leaf that comes before witnesses are asked.
func (f *Forge) Commit() { f.Append(format.KindState, format.StateID(f.size, f.tip, f.state())) }

// Log gives a statement a leaf.
func (f *Forge) Log(e *attest.Envelope) *attest.Envelope {
	f.Append(format.KindOf(e), e.ID())
	return e
}

// Note logs a record.
func (f *Forge) Note(r format.Record) {
	r.Type = format.KindRecord.Type()
	line, err := format.Marshal(r)
	f.must(err)
	f.NoteLine(line)
}

// NoteLine logs a line as a record, whatever it holds.
func (f *Forge) NoteLine(line []byte) {
	f.records[format.Sum(line)] = line
	f.Append(format.KindRecord, format.Sum(line))
}

// Size returns the index of the next leaf.
func (f *Forge) Size() int64 { return f.size }

// Append adds a leaf, whatever it names.
func (f *Forge) Append(kind format.Kind, id attest.ID) {
	leaf := format.Leaf{ID: id, Kind: kind, Time: f.Now}
	hashes, err := tlog.StoredHashesForRecordHash(f.size, leaf.Hash(), source{f})
	f.must(err)
	f.hashes, f.size, f.page.Leaves = append(f.hashes, hashes...), f.size+1, append(f.page.Leaves, leaf)
	set := export.Gather(source{f}, leaf)
	f.page.Statements.Add(slices.Collect(set.All())...)
	format.LinesOf(f.page.Statements).Merge(format.LinesOf(set))
	if len(f.page.Leaves) == export.PartSize {
		data, err := json.Marshal(f.page)
		f.must(err)
		f.must(os.WriteFile(f.pageFile(f.size-export.PartSize), data, 0o600))
		f.page = &api.LogPage{Statements: new(attest.Set)}
	}
}

func (f *Forge) pageFile(first int64) string { return filepath.Join(f.pages, fmt.Sprint(first)) }

// Export writes a period with the real exporter, and returns the folder.
func (f *Forge) Export(period export.Period) string {
	dir := filepath.Join(f.t.TempDir(), "export")
	_, err := exporter.Write(f.t.Context(), source{f}, dir, exporter.Options{Root: f.Root, Period: period})
	f.must(err)
	return dir
}

// A source is a forge as the exporter and package tlog read it.
type source struct{ *Forge }

func (s source) Find(id attest.ID) *attest.Envelope {
	if e := s.published.Find(id); e != nil {
		return e
	}
	return s.held[id]
}

func (s source) Record(id attest.ID) []byte           { return s.records[id] }
func (s source) Receipt(manifest attest.ID) attest.ID { return s.receipts[manifest] }

func (s source) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, s.hashes[i])
	}
	return hashes, nil
}

func (s source) Vouch(context.Context, []int64) (*attest.Set, error) {
	hash, err := tlog.TreeHash(s.size, s)
	set := attest.NewSet(s.Find(s.Root), s.Find(s.certs["journal"]), s.Sign("journal", &format.Head{
		Checkpoint: format.Checkpoint{Origin: "countersign/test", Size: s.size, Hash: hash}, Journal: s.tip, State: s.state(),
		Time: s.Now, NotAfter: s.Now.Add(24 * time.Hour), Signer: s.certs["journal"],
	}))
	for _, e := range s.entries {
		format.LinesOf(set).Add(e.Line)
	}
	return set, err
}

func (s source) Log(_ context.Context, from int64) (*api.LogPage, error) {
	if from+export.PartSize > s.size {
		return s.page, nil
	}
	data, err := os.ReadFile(s.pageFile(from))
	if err != nil {
		return nil, err
	}
	page := new(api.LogPage)
	return page, json.Unmarshal(data, page)
}

func (source) Original(context.Context, attest.ID) ([]byte, error) {
	return nil, attest.NotFound.Errorf("a forge keeps no attestation")
}
