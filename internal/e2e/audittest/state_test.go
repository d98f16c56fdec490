package audittest_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// Witnesses sign any log that grows, so only an audit can tell that a state leaf or a head lied.
func TestAnAuditCatchesATreeThatHidesARevocation(t *testing.T) {
	f := New(t)
	f.Merge(1)
	f.Journal(f.Change("root", format.Change{Op: format.OpRevoke, Target: format.PrincipalID("bob"), Reason: "retired"}),
		format.Entry{Op: format.OpRevoke, Target: format.PrincipalID("bob"), Reason: "retired", Cutoff: f.Size()})
	f.Commit()
	expect(t, audit(t, f, f.Export(export.Period{})), verify.Valid)

	f.Hidden = 1
	expect(t, audit(t, f, f.Export(export.Period{})), verify.Invalid, "journal journal_forked")

	f.Commit()
	f.Hidden = 0
	f.Advance(time.Hour)
	later := export.Period{From: f.Now}
	f.Merge(2)
	f.Commit()
	for _, period := range []export.Period{{}, later} {
		expect(t, audit(t, f, f.Export(period)), verify.Invalid, "journal journal_forked")
	}
}
