package keys_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

// Holders of root keys, one in each scheme.
var (
	ann = keytest.New(format.SchemeEd25519, "ann")
	ben = keytest.New(format.SchemeP256, "ben")
	cyd = keytest.New(format.SchemeSSH, "cyd")
	dee = keytest.New(format.SchemeWebAuthn, "dee")
)

const day = 24 * 60 * 60

// sign signs a predicate, after replacing pairs of strings in its statement.
func sign(p format.Predicate, signers []keytest.Signer, edits ...string) *attest.Envelope {
	e := attest.New([]byte(strings.NewReplacer(edits...).Replace(string(format.Bytes(testenv.Must(format.Encode(p)))))))
	for _, s := range signers {
		e = testenv.Must(e.Sign(s))
	}
	return e
}

func by(signers ...keytest.Signer) []keytest.Signer { return signers }

// root returns the version after previous, or the first if that is nil.
func root(previous *attest.Envelope, threshold int, holders ...keytest.Signer) *format.Root {
	r := &format.Root{MaxLife: map[format.Role]int64{format.RoleActor: day, format.RoleProbe: day}, Origin: "log", Threshold: int64(threshold), Version: 1}
	for _, h := range holders {
		r.Keys = append(r.Keys, h.Key)
	}
	if previous != nil {
		r.Previous, r.Version = previous.ID(), testenv.Must(format.Decode[format.Root](previous)).Version+1
		r.Journal = format.Tip{Hash: format.Sum(nil), Length: 1}
	}
	return r
}

func TestRootNeedsItsThresholdOfDistinctKeys(t *testing.T) {
	everyone := by(ann, ben, cyd, dee)
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, len(everyone)).Draw(t, "keys")
		m := rapid.IntRange(1, n).Draw(t, "threshold")
		signers, counted := by(), map[int]bool{}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(everyone)-1), 0, 6).Draw(t, "signers") {
			signers = append(signers, everyone[i])
			if i < n {
				counted[i] = true
			}
		}
		e := sign(root(nil, m, everyone[:n]...), signers)
		if _, err := keys.OpenRoots(e.ID(), attest.NewSet(e)); (err == nil) != (len(counted) >= m) {
			t.Fatalf("%d of %d signed: %v", len(counted), m, err)
		}
	})
}

func TestOneKeySigningTwiceCountsOnce(t *testing.T) {
	e := sign(root(nil, 2, ann, ben), by(ben))
	e = testenv.Must(e.Sign(testenv.Must(keys.NewSigner(keytest.P256("ben"))))) // ECDSA gives a new signature each time
	if _, err := keys.OpenRoots(e.ID(), attest.NewSet(e)); attest.ReasonOf(err) != attest.SignatureInvalid || !strings.Contains(err.Error(), "1 of the 2") {
		t.Errorf("got %v", err)
	}
}

func TestRotation(t *testing.T) {
	type list = []*attest.Envelope
	old, both := by(ann, ben), by(ann, ben, cyd)
	v1 := sign(root(nil, 2, ann, ben), old)
	next := func(signers []keytest.Signer, edits ...string) *attest.Envelope {
		return sign(root(v1, 1, cyd), signers, edits...)
	}
	v2 := next(both)
	v3 := sign(root(v2, 1, dee), by(cyd, dee))
	rival := sign(root(v1, 1, dee), by(ann, ben, dee))
	usurper := sign(root(v1, 1, dee), by(ann, dee))
	stranger := sign(root(nil, 1, dee), by(dee))
	cert := sign(certificate(v1), old)

	for name, c := range map[string]struct {
		pin      *attest.Envelope
		set      list
		versions list
		reason   attest.Reason
	}{
		"forward from the first":       {v1, list{v3, v1, v2}, list{v1, v2, v3}, ""},
		"back from the newest":         {v3, list{v1, v2, v3}, list{v1, v2, v3}, ""},
		"a gap ends the chain":         {v1, list{v1, v3}, list{v1}, ""},
		"old keys have not signed":     {v1, list{v1, usurper}, list{v1}, ""},
		"new keys have not signed":     {v1, list{v1, next(old)}, list{v1}, ""},
		"a forgery is no fork":         {v1, list{v1, usurper, v2, stranger}, list{v1, v2}, ""},
		"a later pin settles a fork":   {v2, list{v1, rival, v2}, list{v1, v2}, ""},
		"an unsigned newer format":     {v1, list{v1, next(by(cyd), "root:v1", "root:v2")}, list{v1}, ""},
		"fork":                         {v1, list{v1, v2, rival}, nil, attest.RootForked},
		"another deployment":           {v1, list{stranger}, nil, attest.RootMismatch},
		"the pin is no root":           {cert, list{v1, cert}, nil, attest.RootMismatch},
		"history is missing":           {v2, list{v2}, nil, attest.StatementMissing},
		"the pin was not handed over":  {usurper, list{v1, usurper}, nil, attest.SignatureInvalid},
		"a version is skipped":         {v1, list{v1, next(both, `"version":2`, `"version":3`)}, nil, attest.LinkMismatch},
		"the log changes":              {v1, list{v1, next(both, `"log"`, `"other"`)}, nil, attest.LinkMismatch},
		"handed to a newer format":     {v1, list{v1, next(old, "root:v1", "root:v2")}, nil, attest.Unsupported},
		"handed to an unknown scheme":  {v1, list{v1, next(old, `"sshsig"`, `"ml-dsa"`)}, nil, attest.Unsupported},
		"handed to a root with no use": {v1, list{v1, next(both, `"threshold":1`, `"threshold":0`)}, nil, attest.StatementMalformed},
	} {
		roots, err := keys.OpenRoots(c.pin.ID(), attest.NewSet(c.set...))
		switch {
		case attest.ReasonOf(err) != c.reason || (roots == nil) != (err != nil):
			t.Errorf("%s: got roots %v and %s (%v), want %q", name, roots != nil, attest.ReasonOf(err), err, c.reason)
		case err == nil && (!slices.Equal(roots.Versions(), c.versions) || roots.Newest() != c.versions[len(c.versions)-1].ID()):
			t.Errorf("%s: got %d versions, want %d", name, len(roots.Versions()), len(c.versions))
		}
	}
}
