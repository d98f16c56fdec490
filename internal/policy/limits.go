package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

type limit struct {
	source
	Sum   string `key:"sum,name" doc:"The field to add up."`
	Max   string `key:"max" doc:"The most that the sum may come to, as a decimal."`
	Count int64  `key:"count" doc:"The most calls."`
	Per   string `key:"per,required" doc:"The length of the sliding window: 24h, 7d or P30D."`
	By    string `key:"by,name" doc:"A field, or actor: each value has a total of its own."`
	Hard  bool   `key:"hard" doc:"No approval takes a call past it."`
}

// CheckLimit checks that a limit is whole, and bounds something.
func CheckLimit(l format.Limit) error {
	order, plain := match.CompareDecimals(l.Max, "0")
	switch {
	case (l.Sum == "") != (l.Max == "") || (l.Sum == "") == (l.Count < 1):
		return errors.New("a limit has either sum and max, or count")
	case l.Sum != "" && (!plain || order < 0 || len(l.Max) > 40):
		return errors.New("a limit's max is a decimal like 500 or 0.25, with no sign, exponent or comma")
	case l.Per < 1:
		return errors.New("a limit's per is a length of time like 30m, 24h or 7d")
	}
	return nil
}

// LimitFields returns the fields that a limit reads.
func LimitFields(l format.Limit) []string {
	fields := []string{l.Sum}
	if l.By != format.ByActor {
		fields = append(fields, l.By)
	}
	return slices.DeleteFunc(fields, func(name string) bool { return name == "" })
}

// ParseLimit reads a limit as a flag has it, such as sum=amount,max=500,per=24h.
func ParseLimit(text string) (l format.Limit, _ error) {
	given := map[string]string{}
	for part := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		if !slices.Contains([]string{"sum", "max", "count", "per", "by"}, name) || value == "" || given[name] != "" {
			return l, errors.New("want sum=FIELD,max=NUMBER,per=TIME or count=NUMBER,per=TIME, and then by=FIELD or by=actor if each has its own total")
		}
		given[name] = value
	}
	l = format.Limit{Sum: given["sum"], Max: given["max"], By: given["by"], Per: seconds(given["per"])}
	if text := given["count"]; text != "" {
		var err error
		if l.Count, err = strconv.ParseInt(text, 10, 53); err != nil || l.Count < 1 {
			return l, fmt.Errorf("the count %.40q is not a whole number from 1", text)
		}
	}
	return l, CheckLimit(l)
}

func (c *compiler) compileLimits(u *unit, limits []*limit) {
	for _, written := range limits {
		l := format.Limit{Sum: written.Sum, Max: written.Max, Count: written.Count, Per: seconds(written.Per), By: written.By, Hard: written.Hard}
		if err := CheckLimit(l); err != nil {
			c.fail(written.at(), codeValue, "%v", err).fix("Write it like {sum: amount, max: 500, per: 24h} or {count: 3, per: 7d}.")
			continue
		}
		for _, name := range LimitFields(l) {
			c.needField(u, written.at(), name)
		}
		for _, id := range sortedKeys(u.Tools) {
			if _, has := u.Tools[id].Fields[format.ByActor]; has && l.By == format.ByActor {
				c.fail(written.at("by"), codeValue, "by: actor means whoever calls, and %s also has a field of that name", id).fix("Rename the field.")
			}
			if l.By != "" && salted(u.Tools[id], l.By) {
				c.fail(written.at("by"), codeValue, "%s of %s is salted anew for each action, so each would have a total of its own", l.By, id).fix("Make the argument itself a field.")
			}
		}
		if !l.Hard && u.Gate.Mode == format.ModeDoctrine && u.Gate.Escalation == "" {
			c.fail(written.at(), codeValue, "no person decides under %s, so a call over this limit could wait for nobody", u.Name).
				fix("Add hard: true, name an escalation role, or use the mode doctrine-then-human.")
		}
		u.Limits = append(u.Limits, l)
	}
}

func (c *Change) compareLimits(a, b []format.Limit) {
	for _, l := range a {
		if !slices.Contains(b, l) {
			c.note(narrowsIf(gates.Bounds(b, l)), "limits: drops %s", l)
		}
	}
	for _, l := range b {
		if !slices.Contains(a, l) {
			c.note(Narrows, "limits: adds %s", l)
		}
	}
}
