package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const (
	profilesFile   = "agent-permission-profile.yml"
	registryFile   = "tool-registry.yml"
	onboardingFile = "mcp-connector-onboarding.yml"
)

func TestPublicFilesPassUnchanged(t *testing.T) {
	p := load(t, testenv.Vectors(t, "policy"))
	if err := p.Check(nil).Err(); err != nil {
		t.Fatal(err)
	}
	if got := []int{len(p.Profiles), len(p.Tools), len(p.Connectors), len(p.Hosts)}; !slices.Equal(got, []int{4, 10, 1, 5}) {
		t.Error(got)
	}
	if !slices.ContainsFunc(p.Controls(), func(c Control) bool {
		return c.Host == "claude" && c.Role == "task-agent" && c.Name == "workspace_write_protection" && !c.Enforced
	}) {
		t.Error("a prompt-enforced control is missing, or counts as enforced")
	}
}

func TestCommonFailuresInThePublicFiles(t *testing.T) {
	allow := func(tool string) []string {
		return []string{"allowed_tools:\n", "allowed_tools:\n      - " + tool + "\n"}
	}
	for _, c := range []struct {
		name, codes, file string
		edit              []string // none removes the file
	}{
		{"missing profiles", "R-9", profilesFile, nil},
		{"renamed profile", "R-1 R-9", profilesFile, []string{"id: release_auditor", "id: auditor"}},
		{"unregistered tool", "R-1", profilesFile, allow("browser")},
		{"allowed and forbidden", "R-2", profilesFile, []string{"- filesystem.write", "- filesystem_read"}},
		{"read-only writes files", "R-1 R-3", profilesFile, allow("filesystem_write_owned")},
		{"read-only has a shell", "R-1 R-3", profilesFile, allow("shell_local")},
		{"read-only pushes", "R-1 R-3", profilesFile, allow("git_remote")},
		{"read-only opens pull requests", "R-1 R-3", profilesFile, allow("github_pr")},
		{"read-only has a connector", "R-1 R-3", profilesFile, allow("mcp_connector")},
		{"no approval", "R-4", registryFile, []string{"    approval_required_for:\n      - git push\n      - force-with-lease\n      - remote branch deletion\n", ""}},
		{"no onboarding", "R-6", onboardingFile, nil},
		{"wider scopes", "R-7", onboardingFile, []string{"allowed_scopes:\n", "allowed_scopes:\n      - every tenant\n"}},
		{"missing control", "R-8", onboardingFile, []string{"      - approval gate\n", ""}},
	} {
		files := map[string]string{}
		for _, name := range []string{profilesFile, registryFile, onboardingFile} {
			files[name] = string(testenv.ReadFile(t, testenv.Vectors(t, "policy", name)))
		}
		if files[c.file] = edit(t, files[c.file], c.edit...); c.edit == nil {
			delete(files, c.file)
		}
		if got := failedCodes(load(t, folder(t, files)).Check(nil)); got != c.codes {
			t.Errorf("%s: got %q, want %q", c.name, got, c.codes)
		}
	}
}

// The draft's two bindings are cut from its text, which lies beside the vectors.
func TestBindingsAsTheDraftPrintsThem(t *testing.T) {
	drafts, _ := filepath.Glob(testenv.Vectors(t, "..", "background", "000_*.txt"))
	if len(drafts) == 0 {
		t.Skip("the GPP draft is not beside the vectors")
	}
	files := map[string]string{"context.yaml": string(testenv.ReadFile(t, "testdata/draft-context.yaml"))}
	for _, paragraph := range strings.Split(string(testenv.ReadFile(t, drafts[0])), "\n\n") {
		if strings.HasPrefix(paragraph, "gatedPermission:") {
			files[format.Sum([]byte(paragraph)).Short()+".yaml"] = paragraph
		}
	}
	b := byName(compile(t, load(t, folder(t, files))))
	repair, build := b["gp.delivery-small.repair.write-source"], b["gp.build-studio.build.sandbox-write"]
	if repair.MaxDuration != 7*86400 || repair.Match["branch"].Pattern != "doc/*|fix/*|feat/*" || repair.Gate.Escalation != "delivery-coordinator" || len(repair.Stop) != 3 {
		t.Errorf("%+v", repair)
	}
	if build.Version != "0.1.0-model" || build.Attach.Shape != "build-studio@1" || build.Gate.Advisory[0].Owner != "WSID" || len(build.Evidence) != 4 || !build.Tools["read"].Protected {
		t.Errorf("%+v", build)
	}
}

func TestExamples(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/policy/*")
	if len(paths) < 3 {
		t.Fatal(paths)
	}
	for _, path := range paths {
		p := load(t, path)
		if compile(t, p); p.Report(t.Context(), nil).Profile != Enforced {
			t.Errorf("%s: %s", path, p.Report(t.Context(), nil))
		}
	}
	if lines := strings.Count(string(testenv.ReadFile(t, "../../examples/policy/small.yaml")), "\n"); lines > 20 {
		t.Errorf("the small policy has %d lines", lines)
	}
}
