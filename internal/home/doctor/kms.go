package doctor

import (
	"context"
	"slices"

	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/home/kms"
)

// kms has each key that is in a KMS sign. It is right that the root's and the
// approvers' are denied to most processes.
func (e *exam) kms(ctx context.Context, c *ceremony.Ceremony) {
	deciding := e.InKMS(c)
	for _, k := range e.All() {
		certified := slices.ContainsFunc(c.Held(), func(held *signed.Certificate) bool { return held.Key.ID() == k.KeyID() })
		decides := slices.Contains(deciding, k)
		if k.KMS == nil || !certified && !decides {
			continue
		}
		switch err := signed.Try(ctx, k.KMS); {
		case decides && err == nil:
			e.note("kms", Warn, "this process can sign with the key in %s, so no agent is served with its credentials", k.Path)
		case decides && kms.Denied(err):
			e.note("kms", OK, "this process is denied the key in %s: %v", k.Path, err)
		default:
			e.report("kms", "the key in "+k.Path, "signs, through "+k.KMS.Plugin(), err)
		}
	}
}
