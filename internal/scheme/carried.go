package scheme

import (
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Made is a signature that has been made already, as a signer that gives it.
type Made struct {
	Key       attest.ID
	Signature []byte
}

// KeyID implements [attest.Signer].
func (m Made) KeyID() attest.ID { return m.Key }

// Sign implements [attest.Signer].
func (m Made) Sign([]byte) ([]byte, error) { return m.Signature, nil }

// Carry returns a statement as another one carries it.
func Carry(e *attest.Envelope) (format.Carried, error) {
	var dsse struct {
		Signatures []struct {
			Sig []byte `json:"sig"`
		} `json:"signatures"`
	}
	line, err := e.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(line, &dsse)
	}
	c := format.Carried{Payload: format.Bytes(e)}
	for _, s := range dsse.Signatures {
		c.Signatures = append(c.Signatures, s.Sig)
	}
	return c, err
}

// Uncarry undoes [Carry]. It verifies nothing.
func Uncarry(c format.Carried) (e *attest.Envelope, err error) {
	e = attest.New(c.Payload)
	for _, signature := range c.Signatures {
		if e, err = e.Sign(Made{Signature: signature}); err != nil {
			return nil, err
		}
	}
	return e, nil
}
