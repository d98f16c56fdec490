package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
)

func TestProfileIsOnlyWhatTheChecksShow(t *testing.T) {
	for _, c := range []struct {
		want string
		live map[string][]string
		edit []string
	}{
		{Enforced, tracker, nil},
		{Modeled, tracker, []string{"enforcement: enforced", "enforcement: shadow"}},
		{"none", nil, nil},
		{"none", tracker, []string{"conformance: modeled", "", "tags: [], ", ""}},
		{"none", tracker, []string{"approved", "pending"}},
		{"none", tracker, []string{"conformance: modeled", "", "{id: done}", "{id: done, capabilities: read}"}},
	} {
		if r := parse(edit(t, whole(t), c.edit...)).Report(t.Context(), c.live); r.Profile != c.want {
			t.Errorf("%q: %s", c.edit, r)
		}
	}
	if r := parse(string(Starter(nil, 1))).Report(t.Context(), nil); r.Profile != "none" || !r.Passed {
		t.Error(r)
	}
}

func TestReportNamesTheCommit(t *testing.T) {
	dir := folder(t, map[string]string{"policy/p.yaml": plainPolicy, "other": ""})
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(args, err)
		}
		return strings.TrimSpace(string(out))
	}
	expect := func(commit string, modified bool) {
		t.Helper()
		r := load(t, filepath.Join(dir, "policy")).Report(t.Context(), nil)
		if r.Commit != commit || r.Modified != modified || !strings.Contains(r.String(), commit) || !strings.Contains(r.String(), string(r.Digest)) {
			t.Error(r)
		}
	}
	git("init")
	expect("", false)
	git("add", "policy")
	git("commit", "-m", "Add a policy")
	expect(git("rev-parse", "HEAD"), false)
	git("rm", "--cached", "policy/p.yaml")
	expect(git("rev-parse", "HEAD"), true)
}

func TestSARIF(t *testing.T) {
	p := merge(mux.Kinds(), []*file{readFile("my policy/é.yaml", []byte(edit(t, plainPolicy, "subject", "subjet")))})
	data, err := p.Report(t.Context(), nil).SARIF()
	if err != nil {
		t.Fatal(err)
	}
	var doc any
	if err := json.Unmarshal(data, &doc); err != nil {
		t.Fatal(err)
	}
	for pointer, want := range map[string]string{
		"/results/0/ruleId": codeUnknownKey,
		"/results/0/level":  "error",
		"/results/1/ruleId": "",
		"/results/0/locations/0/physicalLocation/artifactLocation/uri":  "my%20policy/%C3%A9.yaml",
		"/results/0/locations/0/physicalLocation/region/startLine":      "8",
		"/invocations/0/toolExecutionNotifications/0/associatedRule/id": "C-6",
		"/properties/digest": string(p.Digest),
	} {
		if got, _, _ := format.Pick(doc, "/runs/0"+pointer); got != want {
			t.Errorf("%s is %q, want %q", pointer, got, want)
		}
	}
}

func TestViews(t *testing.T) {
	p := parse(whole(t))
	design := p.View(nil)
	golden(t, "testdata/design.txt", design.String()+"\n"+design.Mermaid())

	work := Work{ID: "w1", Shape: "flow@1", Stage: "ship", Reachable: []string{"git.merge"}, Decisions: map[string][]string{"merging": {"alice admits"}}}
	live := WorkView(work, compile(t, p), Findings{{Code: "C-8", Level: Failed, Message: "two paths"}, {Code: "R-1"}})
	ids := func(v *View) []string {
		return regexp.MustCompile(`(shape|stage|binding)_\w+`).FindAllString(regexp.MustCompile(`style .*`).ReplaceAllString(v.Mermaid(), ""), -1)
	}
	if !equal(ids(design), ids(live)) {
		t.Errorf("the design has %q, and the work %q", ids(design), ids(live))
	}
	for _, text := range []string{live.String(), live.Mermaid()} {
		for want, n := range map[string]int{"ship (in force)": 1, "(in force)": 1, "alice admits": 1, "reachable: git.merge": 1, "C-8": 1, "R-1": 0} {
			if strings.Count(text, want) != n {
				t.Errorf("want %d of %q in\n%s", n, want, text)
			}
		}
	}
	if work.Stopped = "abandoned"; strings.Contains(WorkView(work, compile(t, p), nil).String(), "in force") {
		t.Error("stopped work has bindings in force")
	}
}

func TestViewsKeepTextAsText(t *testing.T) {
	view := parse(edit(t, whole(t), "accountable: lead", `accountable: "\e[2J\"]) <b>\nclick"`)).View(nil)
	for _, markup := range []string{"\x1b", "\nclick"} {
		if strings.Contains(view.String(), markup) {
			t.Errorf("%q in\n%s", markup, view)
		}
	}
	for _, markup := range []string{"\x1b", "\nclick", "<b>", `J"`} {
		if strings.Contains(view.Mermaid(), markup) {
			t.Errorf("%q in\n%s", markup, view.Mermaid())
		}
	}
}
