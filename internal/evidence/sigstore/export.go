package sigstore

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

type envelope struct {
	Payload     []byte `json:"payload"`
	PayloadType string `json:"payloadType"`
	// There is no keyid: cosign skips a signature whose hint is not spelled its way.
	Signatures []struct {
		Sig []byte `json:"sig"`
	} `json:"signatures"`
}

// An Exported is a statement in the form that cosign reads.
type Exported struct {
	Bundle, PublicKey     []byte
	Signer, PredicateType string
	Doubt                 string // what the statement itself says against relying on it
}

// Export takes a packet's last manifest, or the attestation in what `attest`
// wrote. It has no pin, so it checks only that the key at hand signed that.
func Export(set *attest.Set) (_ *Exported, err error) {
	x := new(Exported)
	e, signer, err := principalStatement(set)
	if err != nil {
		return nil, err
	}
	certificate, err := set.Get(signer)
	if err != nil {
		return nil, err
	}
	holder, err := format.Decode[format.Certificate](certificate)
	if err != nil {
		return nil, err
	}
	statement, err := format.DecodeAttestation(e)
	if err != nil {
		return nil, err
	}
	x.Signer, x.PredicateType, x.Doubt = holder.Principal, statement.PredicateType, statement.Failure()
	switch m, ok := format.PredicateOf(e).(*format.Manifest); {
	case ok && m.Outcome != format.Confirmed:
		x.Doubt = "the action's outcome is " + m.Outcome
	case ok && slices.Contains(m.Limitations, string(attest.NotEnforced)):
		x.Doubt = "its gate was not enforced"
	}
	x.Bundle, x.PublicKey, err = wrap(e, holder.Key)
	return x, err
}

// principalStatement returns the statement to export, and its signer's certificate.
func principalStatement(set *attest.Set) (*attest.Envelope, attest.ID, error) {
	found := map[attest.ID]attest.ID{}
	for _, in := range signed.Intakes(set) {
		found[in.Statement.ID()] = in.Certificate
	}
	var superseded []attest.ID
	for e := range set.All() {
		if m, ok := format.PredicateOf(e).(*format.Manifest); ok {
			found[e.ID()], superseded = m.Signer, append(superseded, m.Supersedes)
		}
	}
	for _, id := range superseded {
		delete(found, id)
	}
	if len(found) != 1 {
		return nil, "", attest.BadInput.Errorf("a bundle holds one manifest or attestation, and this has %d: give one packet, or one file from `countersign attest`", len(found))
	}
	id := slices.Collect(maps.Keys(found))[0]
	return set.Find(id), found[id], nil
}

// wrap returns a statement as a bundle v0.3, and its signer's key as PEM.
func wrap(e *attest.Envelope, key format.Key) (bundle, publicKey []byte, _ error) {
	if key.Scheme != format.SchemeEd25519 && key.Scheme != format.SchemeP256 {
		return nil, nil, attest.BadInput.Errorf("it was signed in the scheme %s, which Sigstore cannot read: sign with a key from `countersign key new`", key.Scheme)
	}
	publicKey = pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key.Public})
	verifier, err := NewVerifier(Trust{Key: publicKey})
	if err != nil {
		return nil, nil, err
	}
	var inner envelope
	line, _ := e.MarshalJSON() // its strings came out of JSON
	if err := json.Unmarshal(line, &inner); err != nil {
		return nil, nil, err
	}
	digest, _ := hex.DecodeString(key.ID().Hex())
	// A bundle has room for one signature, so find the signer's.
	for all := inner.Signatures; len(all) > 0; all = all[1:] {
		inner.Signatures = all[:1]
		if bundle, err = json.Marshal(map[string]any{
			"mediaType":            "application/vnd.dev.sigstore.bundle.v0.3+json",
			"verificationMaterial": map[string]any{"publicKey": map[string]string{"hint": base64.StdEncoding.EncodeToString(digest)}},
			"dsseEnvelope":         inner,
		}, json.Deterministic(true)); err != nil {
			return nil, nil, err
		}
		if _, err := verifier.Verify(&Signed{Original: bundle, Envelope: e}); err == nil {
			return append(bundle, '\n'), publicKey, nil
		}
	}
	return nil, nil, attest.SignatureInvalid.Errorf("statement %s is not signed by the key that it names", e.ID().Short())
}
