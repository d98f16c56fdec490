package keys

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// Roots is every version of one root, from the first to the newest that was
// offered. It is immutable.
type Roots struct{ versions []version }

type version struct {
	*format.Root
	envelope  *attest.Envelope
	verifiers []attest.Verifier // one for each key
}

func newVersion(root *format.Root, e *attest.Envelope) version {
	v := version{Root: root, envelope: e}
	for _, k := range root.Keys {
		v.verifiers = append(v.verifiers, scheme.Verifier(k, ""))
	}
	return v
}

// OpenRoots finds the root whose id is pin, the versions before it, and every
// later one that both its predecessor's keys and its own have signed.
func OpenRoots(pin attest.ID, set *attest.Set) (*Roots, error) {
	e, err := set.Get(pin)
	if err != nil || format.KindOf(e) != format.KindRoot {
		return nil, attest.RootMismatch.Errorf("no root here has the fingerprint %s: this comes from another deployment, or from before the root was rotated to that one, or its root was altered", pin)
	}
	var earlier []*attest.Envelope
	for {
		earlier = append(earlier, e)
		root, err := decode[format.Root](e)
		if err != nil {
			return nil, err
		}
		if root.Previous == "" {
			break
		}
		if e, err = set.Get(root.Previous); err != nil {
			return nil, err
		}
	}
	r := new(Roots)
	for _, e := range slices.Backward(earlier) {
		if err := r.add(e); err != nil {
			return nil, err
		}
	}
	for {
		next, err := r.successor(set)
		if err != nil {
			return nil, err
		}
		if next == nil {
			return r, nil
		}
		if err := r.add(next); err != nil {
			return nil, err
		}
	}
}

// successor returns the root that the newest one's keys have handed over to,
// if any. One that lacks signatures is a draft or a forgery, and is ignored.
func (r *Roots) successor(set *attest.Set) (next *attest.Envelope, _ error) {
	newest := r.versions[len(r.versions)-1]
	for e := range set.All() {
		if format.KindOf(e) != format.KindRoot || format.HeaderOf(e).Previous != newest.envelope.ID() || newest.signed(e) != nil {
			continue
		}
		if root, err := decode[format.Root](e); err == nil && newVersion(root, e).signed(e) != nil {
			continue
		}
		if next != nil {
			return nil, attest.RootForked.Errorf("root version %d has two successors, %s and %s", newest.Version, next.ID().Short(), e.ID().Short())
		}
		next = e
	}
	return next, nil
}

func (r *Roots) add(e *attest.Envelope) error {
	root, err := decode[format.Root](e)
	if err != nil {
		return err
	}
	if n := len(r.versions); n > 0 {
		if err := r.versions[n-1].signed(e); err != nil {
			return err
		}
	}
	v := newVersion(root, e)
	if err := v.signed(e); err != nil {
		return err
	}
	r.versions = append(r.versions, v)
	if root.Version != int64(len(r.versions)) || root.Origin != r.versions[0].Origin {
		return attest.LinkMismatch.Errorf("root %s does not continue the version and log of the root before it", e.ID().Short())
	}
	return nil
}

// signed checks that a threshold of v's keys, which are distinct, signed e.
func (v version) signed(e *attest.Envelope) error {
	var n int64
	for _, verifier := range v.verifiers {
		if e.SignedBy(verifier) {
			n++
		}
		if n == v.Threshold {
			return nil
		}
	}
	return attest.SignatureInvalid.Errorf("%s %s has %d of the %d signatures that root version %d requires", format.KindOf(e), e.ID().Short(), n, v.Threshold, v.Version)
}

// Versions returns the root statements, oldest first.
func (r *Roots) Versions() []*attest.Envelope {
	envelopes := make([]*attest.Envelope, len(r.versions))
	for i, v := range r.versions {
		envelopes[i] = v.envelope
	}
	return envelopes
}

// Newest returns the fingerprint of the newest version.
func (r *Roots) Newest() attest.ID { return r.versions[len(r.versions)-1].envelope.ID() }

// Signed checks that e is well formed and that the version of the root which
// it names signed it. Whether that version was current is for the journal to say.
func (r *Roots) Signed(e *attest.Envelope) error {
	_, err := r.signedBy(e)
	return err
}

func (r *Roots) signedBy(e *attest.Envelope) (*format.Root, error) {
	v, err := r.namedBy(e)
	if err != nil {
		return nil, err
	}
	if err := v.signed(e); err != nil {
		return nil, err
	}
	return v.Root, malformed(e, format.Check(e))
}

func (r *Roots) namedBy(e *attest.Envelope) (version, error) {
	named := format.HeaderOf(e).Root
	i := slices.IndexFunc(r.versions, func(v version) bool { return v.envelope.ID() == named })
	if i < 0 {
		return version{}, attest.RootMismatch.Errorf("%s %s was not issued under the pinned root", format.KindOf(e), e.ID().Short())
	}
	return r.versions[i], nil
}
