package policy

import (
	"strings"
	"testing"
)

const refunds = `
tools:
  - {id: refund, effect_key: [shop, order], target: {kind: command, write: {argv: [pay, "${shop}", "${order}", "${amount}"]}}}
  - {id: ship, effect_key: [order], target: {kind: command, write: {argv: [ship, "${order}"]}}}
gatedPermissions:
  - {id: refunds, version: 1, capabilities: [refund], validity: {maxEffects: 3}}
  - {id: shipping, version: 1, capabilities: [ship]}
`

func TestAChangeKeepsKeysAndBudgets(t *testing.T) {
	var (
		rename  = []string{"id: refund,", "id: repay,", "[refund]", "[repay]"}
		carried = []string{"id: refund,", "id: repay, formerly: refund,", "[refund]", "[repay]"}
		retire  = []string{"  - {id: refunds", "#"}
		copied  = []string{"  - {id: shipping", "  - {id: returns, version: 1, capabilities: [refund], validity: {maxEffects: 3}}\n  - {id: shipping"}
	)
	and := func(first []string, more ...string) []string { return append(first[:len(first):len(first)], more...) }
	for name, c := range map[string]struct {
		steps [][]string // edits to refunds, each published in turn
		lost  string     // the name that the last must be refused for
	}{
		"a renamed tool":                  {[][]string{rename}, "refund"},
		"with another program":            {[][]string{and(rename, "[pay,", "[pay2,")}, "refund"},
		"with no key":                     {[][]string{and(rename, "effect_key: [shop, order],", "")}, "refund"},
		"with formerly":                   {[][]string{carried}, ""},
		"with formerly misspelt":          {[][]string{and(carried, "formerly: refund", "formerly: refnd")}, "refund"},
		"with formerly and another key":   {[][]string{and(carried, "[shop, order]", "[order]")}, "refund"},
		"with formerly dropped later":     {[][]string{carried, rename}, ""},
		"renamed again":                   {[][]string{carried, {"id: refund,", "id: third, formerly: repay,", "[refund]", "[third]"}}, ""},
		"renamed again with no formerly":  {[][]string{carried, {"id: refund,", "id: third,", "[refund]", "[third]"}}, "repay"},
		"renamed back":                    {[][]string{carried, nil}, "repay"},
		"a key changed after a rename":    {[][]string{carried, and(carried, "[shop, order]", "[order]")}, "repay"},
		"a tool retired":                  {[][]string{retire}, ""},
		"retired, then back renamed":      {[][]string{retire, rename}, "refund"},
		"retired, then back as it was":    {[][]string{retire, nil}, ""},
		"retired, then an unrelated tool": {[][]string{retire, and(retire, "id: ship,", "id: post,", "[ship]}\n", "[post]}\n")}, ""},
		"a key in another order":          {[][]string{{"[shop, order]", "[order, shop]"}}, "refund"},
		"a longer key":                    {[][]string{{"[shop, order]", "[shop, order, amount]"}}, "refund"},
		"a key on another field":          {[][]string{{"[shop, order]", "[shop, amount]"}}, "refund"},
		"no key":                          {[][]string{{"effect_key: [shop, order],", ""}}, "refund"},
		"a renamed field":                 {[][]string{{"[shop, order]", "[shop, id]", "${order}", "${id}"}}, ""},
		"another key for an unused tool":  {[][]string{{"effect_key: [order],", ""}}, ""},
		"a renamed binding":               {[][]string{{"id: refunds", "id: returns"}}, "refunds"},
		"a binding with formerly":         {[][]string{{"id: refunds", "id: returns, formerly: refunds"}}, ""},
		"a binding and its tool":          {[][]string{and(carried, "id: refunds", "id: returns")}, "refunds"},
		"a binding copied, then retired":  {[][]string{copied, and(copied, retire...)}, "refunds"},
		"a binding retired, then copied":  {[][]string{retire, and(copied, retire...)}, "refunds"},
		"a binding with no budget":        {[][]string{{"id: shipping", "id: post"}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			current := compile(t, parse(refunds))
			past := Past{Published: current, UsedTools: []string{"refund"}, UsedBindings: []string{"refunds", "shipping"}}
			for i, step := range c.steps {
				next := compile(t, parse(edit(t, refunds, step...)))
				for _, b := range next {
					b.Version += strings.Repeat(".1", i+1)
				}
				d := Plan(current, next)
				d.Keep(past, []string{"another"})
				if i < len(c.steps)-1 || c.lost == "" {
					if d.Err() != nil {
						t.Fatal(d.Err())
					}
					current, past.Published = next, append(past.Published, d.Publish...)
					continue
				}
				if len(d.Refused) != 1 || !strings.Contains(d.Refused[0], "--afresh "+c.lost+" ") {
					t.Fatalf("it is refused for %q, want %s", d.Refused, c.lost)
				}
				d = Plan(current, next)
				if d.Keep(past, []string{c.lost}); d.Err() != nil || !strings.Contains(d.String(), "afresh: ") {
					t.Errorf("afresh: %v\n%s", d.Err(), d)
				}
			}
		})
	}
}

func TestFormerlyNamesAnother(t *testing.T) {
	for _, pair := range [][]string{{"id: refund,", "id: refund, formerly: refund,"}, {"id: refunds,", "id: refunds, formerly: [a b],"}} {
		if got := failedCodes(parse(edit(t, refunds, pair...)).Check(nil)); got != codeValue {
			t.Errorf("%s: got %q", pair[1], got)
		}
	}
}

func TestARenameOpensNoBypass(t *testing.T) {
	next := edit(t, refunds, "id: refund,", "id: repay, formerly: refund, bypasses: [console],", "1, capabilities: [refund]", "2, capabilities: [repay]")
	d := Plan(compile(t, parse(refunds)), compile(t, parse(next+"known_bypasses: [{tool: repay, path: console}]")))
	if err := d.Err(); err == nil || !strings.Contains(err.Error(), "only shrink") {
		t.Error(err)
	}
}
