package service_test

import (
	"fmt"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestTheExpiryMetricCoversEveryoneButTheRevoked(t *testing.T) {
	t.Parallel()
	admin := clitest.Init(t, "--approver", "alice")
	admin.Must("key", "new", "carol", "--role", "approver", "--for", "5h")
	admin.Must("key", "new", "dave", "--role", "approver", "--for", "2h")
	admin.Must("revoke", "dave", "--reason", "withdrawn")
	var carol format.Time
	for _, c := range testenv.Must(admin.Open().Ceremony(t.Context())).Held() {
		if c.Principal == "carol" {
			carol = c.NotAfter
		}
	}
	team := servicetest.Start(t, admin)
	contains(t, get(t, team.Authority.URL+"/metrics"), `countersign_certified_until_seconds{role="actor"}`,
		fmt.Sprintf("countersign_certified_until_seconds{role=%q} %v\n", format.RoleApprover, float64(carol)))
}
