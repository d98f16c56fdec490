package brief

import (
	"reflect"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

func TestTheTargetIsNamed(t *testing.T) {
	for want, target := range map[string]format.Target{
		"mcp notes":                {Kind: "mcp", Spec: []byte(`{"connector":"notes","tool":"put"}`)},
		"POST https://example.com": {Kind: "http", Spec: []byte(`{"write":{"method":"POST","url":"https://example.com"}}`)},
		"mail ${to}":               {Kind: "command", Spec: []byte(`{"write":{"argv":["mail","${to}"]}}`)},
	} {
		if got := declaredTarget(target); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestArgumentsCannotPassForOthers(t *testing.T) {
	got, diff := arguments([]byte(`{"a":{"b":1},"a.b":"1","diff":"+x\n","e":"","edits":[{"text":"one\ntwo"}],"n":[1,2],"none":{},"pad":"x ","s":"plain"}`), false)
	want := []Argument{
		{"a.b", "1", false}, {`"a.b"`, `"1"`, false}, {"diff", "+x\n", true}, {"e", `""`, false}, {"edits[0].text", "one\ntwo", true},
		{"n", "[1,2]", false}, {"none", "{}", false}, {"pad", `"x "`, false}, {"s", "plain", false},
	}
	if !reflect.DeepEqual(got, want) || diff != nil {
		t.Errorf("got %+v and the diff %v", got, diff)
	}
	if got := want[4].Extent() + "; " + want[2].Extent(); got != "2 lines, with no line feed at the end; 1 line" {
		t.Error(got)
	}
}

func TestALongNameIsNotRepeated(t *testing.T) {
	data := `{"` + strings.Repeat("k", 10000) + `":[` + strings.Repeat(`{},`, 10000) + `"last"]}`
	b := new(Brief)
	b.Arguments, _ = arguments([]byte(data), false)
	if text := b.Text(false); len(text) > 2*len(data) || !strings.Contains(text, `"last"`) {
		t.Errorf("%d bytes became %d", len(data), len(text))
	}
}

const patch = `diff --git a/a b.sql b/a b.sql
index 11..22 100644
--- a/a b.sql
+++ b/a b.sql
@@ -7,2 +9,2 @@ func
 same
--- a comment
+++ counter
\ No newline at end of file
diff --git a/link b/link
index 11..22 120000
diff --git a/old b/new
rename from old
`

func TestDiff(t *testing.T) {
	files := parseDiff(patch)
	var whole, kinds, names []string
	for _, f := range files {
		names = append(names, f.Name)
		for _, l := range f.Lines {
			whole, kinds = append(whole, l.Text+"\n"), append(kinds, l.Kind)
		}
	}
	if strings.Join(whole, "") != strings.Replace(patch, "120000", "120000 (symbolic link)", 1) {
		t.Errorf("lines were lost: %q", whole)
	}
	if got := strings.Join(kinds, " "); got != "header header header header hunk context removed added meta header meta header meta" {
		t.Error(got)
	}
	if got := strings.Join(names, "|"); got != "a b.sql|link|a/old b/new" {
		t.Error(got)
	}
	if l := files[0].Lines; l[6].Old != 8 || l[7].New != 10 {
		t.Errorf("numbered as %+v", l)
	}
	if text := (&Brief{Diff: files}).Text(true); !strings.Contains(text, "\x1b[31m  | --- a comment\x1b[0m\n\x1b[32m  | +++ counter\x1b[0m") {
		t.Errorf("%q", text)
	}
}

func FuzzTextHoldsNoControls(f *testing.F) {
	f.Add(patch, "x\x1b[2J\u202e\r\nState        ready")
	f.Add("diff --git \n@@ -\n\n", "\n")
	f.Fuzz(func(t *testing.T, diff, text string) {
		b := &Brief{Title: text, Target: text, Arguments: []Argument{textArgument(text, text)}, Diff: parseDiff(diff + text)}
		out := b.Text(false)
		if strings.ContainsAny(out, "\x1b\r\u202e") || strings.Count(out, "\nState") != 1 {
			t.Errorf("%q", out)
		}
	})
}

func TestWhatIsNotOrdinaryIsMarked(t *testing.T) {
	b := &Brief{Open: true}
	b.describeBinding(&format.Binding{
		BreakGlass: true, Enforcement: format.Shadow, Combination: []string{"mail", "web"}, MaxEffects: 1, MaxDuration: 5400,
		Evidence: []format.Requirement{{Name: "tests", Field: "tree", Signer: "principal:ci"}},
		Gate:     format.Gate{Mode: format.ModeHuman, Threshold: 2, Groups: []string{"security"}, Presence: format.PresenceVerified, Escalation: "owners"},
	})
	b.describeRequest(&client.Review{
		Action: &signed.Action{By: &signed.Certificate{Certificate: &format.Certificate{ActsFor: []string{"alice"}}}},
		Status: &api.Status{Advice: []api.Advice{{Owner: "craft", Verdict: format.Hold, Source: "hotfix"}}, Evidence: []format.Evidence{{PredicateType: "review", Subject: "abc"}}},
	})
	for _, want := range []string{
		"Break-glass.", "Shadow.", "Rule of Two. Under mail, web", "at most 1 effect", "at most 90 minutes", "tests, about tree", "review about abc",
		"craft would hold (hotfix)", "Acts for     alice", "2 approvals, with one from each of security, on a security key or passkey with a PIN", "escalate: passes it to owners",
	} {
		if text := b.Text(false); !strings.Contains(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
}

func TestASituationSaysWhoseWordItIs(t *testing.T) {
	host, blind := format.Tool{}, format.Tool{Gateway: "g"}
	for _, c := range []struct {
		tool   format.Tool
		status api.Status
		want   string
	}{
		{host, api.Status{State: api.Counted}, "has not said whether it did"},
		{host, api.Status{State: api.Counted, Reported: true}, "host says that it made the call"},
		{blind, api.Status{State: api.Counted, Reported: true}, "no record says whether it took effect"},
		{blind, api.Status{State: format.Unobserved, Dispatch: format.DispatchUnknown}, "may or may not have taken effect"},
		{blind, api.Status{State: format.Failed, Dispatch: format.NotSent}, "the gateway says"},
		{blind, api.Status{State: api.Released, Dispatch: format.Acknowledged, Release: &api.Release{}}, "the target said yes"},
		{format.Tool{Gateway: "g", Probe: "p"}, api.Status{State: format.Confirmed, Dispatch: format.Rejected}, "although the target answered no"},
	} {
		r := &client.Review{
			Status: &c.status, Action: &signed.Action{Body: &format.Action{Tool: "t"}},
			Bindings: []*signed.Binding{{Body: &format.Binding{Tools: map[string]format.Tool{"t": c.tool}}}},
		}
		if got := Situation(r); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.status, got, c.want)
		}
	}
}
