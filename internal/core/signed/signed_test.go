package signed_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

const noon format.Time = 1_800_014_400

// A world is a root, and a set of all that has been signed under it.
type world struct {
	roots *keys.Roots
	set   *attest.Set
}

func newWorld() *world {
	w, key := &world{set: new(attest.Set)}, keytest.New(format.SchemeEd25519, "root").Key
	life := map[format.Role]int64{format.RoleActor: 3600, format.RoleAttestor: 3600}
	root := w.sign("root", &format.Root{Keys: []format.Key{key}, MaxLife: life, Origin: "log", Threshold: 1, Version: 1})
	w.roots = testenv.Must(keys.OpenRoots(root, w.set))
	return w
}

func (w *world) add(who string, draft *attest.Envelope) attest.ID {
	w.set.Add(testenv.Must(draft.Sign(keytest.New(format.SchemeEd25519, who))))
	return draft.ID()
}

func (w *world) sign(who string, p format.Predicate) attest.ID {
	return w.add(who, testenv.Must(signed.Draft(p)))
}

func (w *world) certify(who string, role format.Role, from format.Time) attest.ID {
	return w.sign("root", &format.Certificate{
		Key: keytest.New(format.SchemeEd25519, who).Key, Principal: who, Role: role, Root: w.roots.Newest(), NotBefore: from, NotAfter: from.Add(time.Hour),
	})
}

func receipt(signer attest.ID, index int64) *format.Receipt {
	return &format.Receipt{Index: index, Manifest: format.Sum(nil), Signer: signer, Time: noon}
}

func TestOpen(t *testing.T) {
	w := newWorld()
	attestor, actor := w.certify("attestor", format.RoleAttestor, noon), w.certify("agent", format.RoleActor, noon)
	good := w.sign("attestor", receipt(attestor, 1))
	if r, err := signed.Open[format.Receipt](w.roots, w.set, good); err != nil || r.Body.Index != 1 || r.By.Principal != "attestor" {
		t.Fatalf("got %+v, %v", r, err)
	}
	edited := func(who, old, replacement string) attest.ID {
		return w.add(who, attest.New(bytes.Replace(format.Bytes(w.set.Find(good)), []byte(old), []byte(replacement), 1)))
	}
	for name, c := range map[string]struct {
		id   attest.ID
		want attest.Reason
	}{
		"absent":            {format.Sum(nil), attest.StatementMissing},
		"of another kind":   {attestor, attest.LinkMismatch},
		"by another key":    {w.sign("agent", receipt(attestor, 2)), attest.SignatureInvalid},
		"by another role":   {w.sign("agent", receipt(actor, 3)), attest.RoleMismatch},
		"misspelt":          {edited("attestor", `"index":1`, `"index": 1`), attest.StatementMalformed},
		"a newer member":    {edited("attestor", `"index"`, `"hue":1,"index"`), attest.Unsupported},
		"a newer kind":      {edited("attestor", "receipt:v1", "pledge:v1"), attest.Unsupported},
		"newer, and forged": {edited("agent", `"index"`, `"hue":2,"index"`), attest.SignatureInvalid},
	} {
		if _, err := signed.Open[format.Receipt](w.roots, w.set, c.id); attest.ReasonOf(err) != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestOnlyWantsExactlyOne(t *testing.T) {
	w := newWorld()
	attestor := w.certify("attestor", format.RoleAttestor, noon)
	w.certify(format.KindReceipt.Type(), format.RoleActor, noon) // to mention a kind is not to be of it
	for n := range int64(3) {
		if _, err := signed.Only(w.set, format.KindReceipt); (err == nil) != (n == 1) {
			t.Errorf("with %d receipts: %v", n, err)
		}
		w.sign("attestor", receipt(attestor, n))
	}
}

func TestCurrentIsTheLastThatIsValidAndStands(t *testing.T) {
	w := newWorld()
	var all []*signed.Certificate
	for _, from := range []format.Time{noon - 3, noon - 2, noon - 1, noon + 600} {
		all = append(all, testenv.Must(signed.OpenCertificate(w.roots, w.set, w.certify("agent", format.RoleActor, from))))
	}
	revoked := errors.New("revoked")
	stands := func(e *attest.Envelope) error {
		if e.ID() == all[2].ID() {
			return revoked
		}
		return nil
	}
	if c, err := signed.Current(all, noon, stands); err != nil || c != all[1] {
		t.Errorf("got %+v, %v", c, err)
	}
	if _, err := signed.Current(all[2:3], noon, stands); !errors.Is(err, revoked) {
		t.Errorf("with a revoked one: %v", err)
	}
	if _, err := signed.Current(nil, noon, stands); attest.ReasonOf(err) != attest.Forbidden {
		t.Errorf("with none: %v", err)
	}
}

func TestADraftIsWellFormedAndSharesNothing(t *testing.T) {
	if _, err := signed.Draft(receipt("", 1)); err == nil {
		t.Error("drafted a receipt with no signer")
	}
	r := receipt(format.Sum(nil), 1)
	draft := testenv.Must(signed.Draft(r))
	r.Index = 2
	if read := testenv.Must(format.Decode[format.Receipt](draft)); read.Index != 1 {
		t.Errorf("the draft changed with its source: %+v", read)
	}
}
