package client

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// Attest signs a statement and hands it in. It also returns it with all that
// lets it be verified alone.
func (c *Client) Attest(ctx context.Context, key attest.Signer, statement *format.Attestation) (*attest.Envelope, *attest.Set, error) {
	switch n := len(statement.Subject); {
	case n == 0:
		return nil, nil, attest.BadInput.Errorf("an attestation must be about something: name a file, a folder or a --commit")
	case n > format.MaxSubjects:
		return nil, nil, attest.TooLarge.Errorf("%v: attest an archive of the files, or their folder with --dir-hash", format.OverLimit("an attestation", format.MaxSubjects, "subjects"))
	case format.KindOfType(statement.PredicateType) != "":
		return nil, nil, attest.BadInput.Errorf("the predicate type %s is Countersign's own: choose another", statement.PredicateType)
	}
	statement.Type = format.StatementType
	payload, err := format.Marshal(statement)
	if err != nil {
		return nil, nil, err
	}
	e, err := attest.New(payload).Sign(key)
	if err != nil {
		return nil, nil, err
	}
	original, err := e.MarshalJSON()
	if err != nil {
		return nil, nil, err
	}
	if len(original) > format.MaxAttestation {
		return nil, nil, format.OverLimit("the signed attestation", format.MaxAttestation, "bytes")
	}
	intake, err := c.Authority.Attest(ctx, &api.Attestation{Original: original})
	if err != nil {
		return nil, nil, err
	}
	if intake.Proof == nil {
		return nil, nil, attest.ProofMissing.Errorf("the authority took the attestation in, and gave no proof of it")
	}
	file := attest.NewSet(e)
	return e, file, file.Merge(intake.Proof)
}
