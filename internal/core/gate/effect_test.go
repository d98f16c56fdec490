package gate

import (
	"slices"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A write is an action of a tool whose fields a, b and alias all may be in its key.
type write struct {
	tool, kind, spec string
	key, values      []string
}

func (w write) names() []attest.ID {
	t := format.Tool{
		EffectKey: w.key,
		Gateway:   "gateway",
		Target:    format.Target{Kind: w.kind, Spec: format.Object(w.spec)},
		Fields: map[string]format.Field{
			"a": {From: "/a"}, "b": {From: "/b"}, "alias": {From: "/a"}, "repo": {From: "/repo"}, "file": {From: "/file", Path: true},
		},
	}
	a := &format.Action{Tool: w.tool, Fields: map[string]string{}}
	for i, name := range w.key {
		a.Fields[name] = w.values[i]
	}
	return EffectNames(t, a, []string{w.tool})
}

func TestValuesThatReachATargetAsTheSameAreOneEffect(t *testing.T) {
	l := func(s ...string) []string { return s }
	declared := func(tool, spec string, key []string, values ...string) write {
		return write{tool, "http", `{"write":` + spec + `}`, key, values}
	}
	twice := func(spec string, key, x, y []string) [2]write {
		return [2]write{declared("t", spec, key, x...), declared("t", spec, key, y...)}
	}
	merge := func(kind, repo string) write { return write{kind, kind, "", l("repo"), l(repo)} }
	call := func(tool, name string) write {
		return write{tool, "mcp", `{"connector":"c","tool":"` + name + `"}`, l("a"), l("1")}
	}
	const url = `{"url":"https://a.test/${a}/${b}"}`
	for name, c := range map[string]struct {
		pair [2]write
		same bool
	}{
		"a number":                 {twice(`{"json":"${a:number}"}`, l("a"), l("10"), l("10.00")), true},
		"zero":                     {twice(`{"json":"${a:number}"}`, l("a"), l("0"), l("-0.0")), true},
		"a number by pointer":      {twice(`{"json":"${/a:number}"}`, l("a"), l("10"), l("10.0")), true},
		"a number by an alias":     {twice(`{"json":"${a:number}"}`, l("alias"), l("10"), l("10.0")), true},
		"other numbers":            {twice(`{"json":"${a:number}"}`, l("a"), l("10"), l("100")), false},
		"digits as text":           {twice(`{"json":"${a}"}`, l("a"), l("1.1"), l("1.10")), false},
		"an escaped dollar":        {twice(`{"json":["${a}","$${a:number}"]}`, l("a"), l("1.1"), l("1.10")), false},
		"joined in a URL":          {twice(`{"url":"https://a.test/${a}-${b}"}`, l("a", "b"), l("x-y", "z"), l("x", "y-z")), true},
		"joined in an argument":    {twice(`{"argv":["p","${a}${b}"]}`, l("alias", "b"), l("1", "23"), l("12", "3")), true},
		"two arguments":            {twice(`{"argv":["p","${a}","${b}"]}`, l("a", "b"), l(`1","2`, "3"), l("1", `2","3`)), false},
		"a field that is not sent": {twice(`{"argv":["p"]}`, l("a"), l("1"), l("2")), false},
		"a path":                   {twice(`{"argv":["p","${file}"]}`, l("file"), l("./x//y"), l("x/y")), true},

		"another name and order": {[2]write{declared("t", url, l("a", "b"), "1", "2"), declared("u", url, l("b", "a"), "2", "1")}, true},
		"another way to read the answer": {[2]write{
			declared("t", `{"url":"https://a.test/${a}"}`, l("a"), "1"),
			declared("u", `{"method":"post","rejected":[402],"url":"https://a.test/${b}"}`, l("b"), "1"),
		}, true},
		"another method": {[2]write{
			declared("t", `{"url":"https://a.test/${a}"}`, l("a"), "1"),
			declared("u", `{"method":"DELETE","url":"https://a.test/${a}"}`, l("a"), "1"),
		}, false},
		"one MCP tool":       {[2]write{call("t", "pay"), call("u", "pay")}, true},
		"two MCP tools":      {[2]write{call("t", "pay"), call("u", "ship")}, false},
		"two kinds of merge": {[2]write{merge("git.merge", "https://a.test/o/r.git"), merge("github.pr.merge", "https://a.test/o/r")}, true},
		"two folders":        {[2]write{merge("git.merge", "/srv/r.git"), merge("git.merge", "/srv/r")}, false},
	} {
		other := c.pair[1].names()
		if same := slices.ContainsFunc(c.pair[0].names(), func(k attest.ID) bool { return slices.Contains(other, k) }); same != c.same {
			t.Errorf("%s: one effect is %v, want %v", name, same, c.same)
		}
	}
}
