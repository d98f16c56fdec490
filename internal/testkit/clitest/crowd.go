package clitest

import (
	"fmt"
	"time"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// Crowd certifies so many new keys for a role, in one ceremony. Their holders
// are named after a prefix, from PREFIX-0 on, and nobody has their private halves.
func (h *Home) Crowd(prefix string, role format.Role, n int) {
	h.t.Helper()
	opened := h.Open()
	defer opened.Close()
	c := testenv.Must(opened.Ceremony(h.t.Context()))
	like := testenv.Must(opened.Certified(h.t.Context(), home.Who{Role: role}))
	cert := *like[len(like)-1].Certificate
	for i := range n {
		cert.Principal = fmt.Sprintf("%s-%d", prefix, i)
		cert.Key = testenv.Must(format.NewKey(testenv.Must(keyfile.Generate(format.SchemeEd25519)).Public()))
		if err := c.Certify(cert, time.Time{}, 0); err != nil {
			h.t.Fatal(err)
		}
	}
	if needs, err := opened.Enact(h.t.Context(), c.Set()); err != nil || len(needs) > 0 {
		h.t.Fatalf("the crowd was not certified: %v %v", needs, err)
	}
}

// RenewalPeriod is how long it takes for a week's certificate to fall due.
const RenewalPeriod = 113 * time.Hour

// Age moves the clock on by so many renewal periods, and renews what is due after each.
func (h *Home) Age(periods int) {
	h.t.Helper()
	opened := h.Open()
	defer opened.Close()
	for range periods {
		h.Advance(RenewalPeriod)
		if err := opened.Renew(h.t.Context()); err != nil {
			h.t.Fatal(err)
		}
	}
}
