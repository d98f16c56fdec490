package doctrine

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/internal/format"
)

var refund = Input{
	Tool: "refund", Class: "outward", Effect: "financial", Actor: "agent", Profile: "support", Work: "w1", Stage: "settle",
	Fields:   map[string]string{"amount": "100.000000000000000001", "note": "1e2"},
	Evidence: []string{"ticket"},
}

func TestConditions(t *testing.T) {
	costly := strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", 7) + "true" + strings.Repeat(")", 7)
	for when, want := range map[string]string{
		`[tool, class, effect, actor, profile, work, stage] == ["refund", "outward", "financial", "agent", "support", "w1", "settle"]`: "holds",

		`"ticket" in evidence`:                       "holds",
		`decimal(fields.amount) <= decimal("100")`:   "none",
		`decimal(fields.amount) > decimal("100")`:    "holds",
		`decimal("9") < decimal("10")`:               "holds",
		`decimal("-2") >= decimal("-1")`:             "none",
		`decimal("1.50") == decimal("1.5")`:          "holds",
		`decimal("1.50") != decimal("1.5")`:          "none",
		`has(fields.absent) && fields.absent == "x"`: "none",
		`fields.absent != "x"`:                       "no such key",
		`decimal(fields.note) < decimal("5")`:        "not a decimal",
		`!(decimal(fields.note) == decimal("5"))`:    "not a decimal",
		`decimal(fields.amount) < 5`:                 "no matching overload",
		`tool`:                                       "true or false",
		`tol == "refund"`:                            "undeclared reference",
		`tool.matches("(")`:                          "not valid",
		costly:                                       "cost limit",
	} {
		c, err := Decide([]format.Clause{{Name: "c", Verdict: format.Admit, When: when}}, refund)
		got := "none"
		if c != nil {
			got = "holds"
		} else if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
}

func TestEmptyInput(t *testing.T) {
	c, err := Decide([]format.Clause{{Name: "c", Verdict: format.Hold, When: `size(fields) + size(evidence) == 0`}}, Input{})
	if c == nil || err != nil {
		t.Fatal(c, err)
	}
}

func TestFirstClauseThatHolds(t *testing.T) {
	c, err := Decide([]format.Clause{
		{Name: "a", Verdict: format.Refuse, When: "false"},
		{Name: "b", Verdict: format.Escalate, When: "true"},
		{Name: "c", Verdict: format.Admit, When: "true"},
	}, refund)
	if err != nil || c.Name != "b" {
		t.Fatal(c, err)
	}
}

func TestNothingOverturnsAHardRefusal(t *testing.T) {
	const broken = `fields.absent == ""`
	clause := rapid.Custom(func(t *rapid.T) format.Clause {
		return format.Clause{
			Hard:    rapid.Bool().Draw(t, "hard"),
			Verdict: rapid.SampledFrom([]string{format.Admit, format.Refuse, format.Hold, format.Escalate}).Draw(t, "verdict"),
			When:    rapid.SampledFrom([]string{"true", "false", broken}).Draw(t, "when"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		others := rapid.SliceOfN(clause, 0, 6).Draw(t, "others")
		with := func(when string) []format.Clause {
			return rapid.Permutation(append(others, format.Clause{Hard: true, Verdict: format.Refuse, When: when})).Draw(t, "order")
		}
		if c, err := Decide(with("true"), refund); err != nil || c.Verdict != format.Refuse || !c.Hard {
			t.Fatalf("a hard refusal gave %v, %v", c, err)
		}
		if c, err := Decide(with(broken), refund); err == nil && (c == nil || c.Verdict != format.Refuse) {
			t.Fatalf("a hard refusal that cannot be evaluated gave %v", c)
		}
	})
}
