package revocation_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/revocation"
)

func FuzzWitnessPolicy(f *testing.F) {
	key := notes.Key{Name: "example.com/w1", Type: notes.WitnessKey}
	f.Add("\ufeffwitness w1 " + key.String() + " https://example.com\r\ngroup g any w1 # one\nquorum g")
	f.Add("quorum none")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := revocation.ParseWitnessPolicy([]byte(text))
		if err == nil && (!strings.Contains(text, "witness") || !strings.Contains(text, "quorum")) {
			t.Error("a policy with no witness or no quorum was accepted")
		}
		if err != nil && attest.ReasonOf(err) != attest.BadInput {
			t.Errorf("the reason is %s", attest.ReasonOf(err))
		}
	})
}
