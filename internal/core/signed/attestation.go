package signed

import (
	"bytes"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Attested checks that a certified actor signed an attestation, and returns it.
func Attested(e *attest.Envelope, by *Certificate) (*format.Attestation, error) {
	if _, err := e.Open(by.Verifier("")); err != nil {
		return nil, attest.SignatureInvalid.Errorf("attestation %s is not signed by the key of %s", e.ID().Short(), by.Principal)
	}
	if by.Role != format.RoleActor {
		return nil, attest.RoleMismatch.Errorf("an attestation needs the role %s, and %s has %s", format.RoleActor, by.Principal, by.Role)
	}
	a, err := format.DecodeAttestation(e)
	switch {
	case err != nil:
		return nil, attest.StatementMalformed.Errorf("attestation %s is malformed: %v", e.ID().Short(), err)
	case format.KindOfType(a.PredicateType) != "":
		return nil, attest.StatementMalformed.Errorf("the predicate type %.80q is Countersign's own, and no attestation may have it", a.PredicateType)
	}
	return a, nil
}

// An Intake is the log's record of an attestation by a certified actor. It is
// unsigned, and means nothing until a proof places it in the log.
type Intake struct {
	ID          attest.ID
	Statement   *attest.Envelope
	Certificate attest.ID
	Time        format.Time
}

// Intakes returns the records in set whose attestations are there too, in an
// order that the order of lines does not sway.
func Intakes(set *attest.Set) (found []Intake) {
	recordType := []byte(format.KindRecord.Type())
	lines := slices.DeleteFunc(format.LinesOf(set).Encode(), func(line []byte) bool { return !bytes.Contains(line, recordType) })
	slices.SortFunc(lines, bytes.Compare)
	for _, line := range lines {
		var r format.Record
		if format.Unmarshal(line, &r) != nil || r.Type != format.KindRecord.Type() || r.Event != format.EventEvidence || len(r.Evidence) == 0 {
			continue
		}
		if e := set.Find(r.Statement); e != nil {
			found = append(found, Intake{format.Sum(line), e, r.Evidence[0].Certificate, r.Time})
		}
	}
	return found
}
