package evidence_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	provenance "github.com/in-toto/attestation/go/predicates/provenance/v1"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestWorkflowPassesActionlint(t *testing.T) {
	t.Parallel()
	if out, err := exec.CommandContext(t.Context(), testenv.Program(t, "actionlint"), example+"/workflow.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

type workflow struct {
	Env  map[string]string
	Jobs map[string]struct {
		Steps []struct {
			Name, Uses, Run string
			Env             map[string]string
		}
	}
}

// A runner runs a workflow's scripts, and stands in for GitHub around them.
type runner struct {
	*pipeline
	workflow
	repo    *clitest.Repo
	context map[string]string
}

var expression = regexp.MustCompile(`\$\{\{ (\S+) \}\}`)

func (r *runner) job(name string) error {
	temp, workspace := mkdir(r.t, r.Path(name)), mkdir(r.t, r.Path(name+"/workspace"))
	for _, step := range r.Jobs[name].Steps {
		script := step.Run
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case action == "actions/setup-go" || step.Name == "Install Countersign":
			continue // the packaging tests install it
		case action == "actions/checkout":
			script = fmt.Sprintf("git clone -q %q .", r.repo.Dir)
		case action == "actions/upload-artifact":
			script = fmt.Sprintf("cp -R dist %q", r.Path("uploaded"))
		case action == "actions/download-artifact":
			script = fmt.Sprintf("cp -R %q dist", r.Path("uploaded"))
		case action != "":
			return fmt.Errorf("nothing stands in for %s", action)
		}
		cmd := exec.CommandContext(r.t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
		cmd.Dir, cmd.Env = workspace, append(r.Command().Env,
			"PATH="+r.Path("bin")+string(filepath.ListSeparator)+os.Getenv("PATH"), "RUNNER_TEMP="+temp, "GITHUB_STEP_SUMMARY="+r.Path("summary"),
			"GITHUB_SERVER_URL=https://github.example.com", "GITHUB_REPOSITORY=acme/app", "GITHUB_RUN_ID=7", "GITHUB_SHA="+r.repo.Main())
		env := maps.Clone(r.Env)
		maps.Copy(env, step.Env)
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+expression.ReplaceAllStringFunc(value, func(e string) string { return r.context[strings.Fields(e)[1]] }))
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s%s: %w\n%s", step.Name, step.Uses, err, out)
		}
	}
	return nil
}

func newRunner(t *testing.T) *runner {
	testenv.Program(t, "bash")
	r := &runner{pipeline: newPipeline(t), repo: clitest.NewRepo(t)}
	must(t, yaml.Unmarshal(testenv.ReadFile(t, example, "workflow.yml"), &r.workflow))
	r.context = map[string]string{
		"github.ref_name": "v1.2.0", "vars.COUNTERSIGN_ROOT": r.Root, "vars.ARTIFACT_FOLDER": mkdir(t, r.Path("shared")),
	}
	for _, name := range []string{"builder", "publisher"} {
		r.Must("key", "new", name, "--file", r.Path(name+".key"))
		r.Must("key", "certify", name, "--role", "actor", "--key", r.Path(name+".pub"))
		r.context["secrets."+strings.ToUpper(name)+"_KEY"] = strings.TrimSpace(r.Read(name + ".key"))
	}
	r.Write("home/config.yaml", strings.Replace(r.Read("home/config.yaml"), r.Path("")+"'", r.Path("shared")+"'", 1))
	r.context["vars.COUNTERSIGN_AUTHORITY"] = servicetest.Start(t, r.Home).Authority.URL

	mkdir(t, r.Path("bin"))
	must(t, os.Symlink(r.Command().Path, r.Path("bin/countersign")))
	gh := fmt.Sprintf("#!/bin/sh\nfor word; do if [ -f \"$word\" ]; then cp \"$word\" %q; fi; done\n", mkdir(t, r.Path("release")))
	must(t, os.Chmod(r.Write("bin/gh", gh), 0o700))
	return r
}

func TestWorkflowReleases(t *testing.T) {
	r := newRunner(t) // not in parallel: a fork elsewhere could hold the script gh open for writing
	must(t, r.job("build"))
	done := make(chan error, 1)
	go func() { done <- r.job("publish") }()
	var asked []string
	for len(asked) == 0 {
		select {
		case err := <-done:
			t.Fatalf("it did not wait for approval: %v", err)
		case <-time.After(20 * time.Millisecond):
			summary, _ := os.ReadFile(r.Path("summary"))
			asked = regexp.MustCompile("`countersign (approve) (sha256:[0-9a-f]+)`").FindStringSubmatch(string(summary))
		}
	}
	if r.published("v1.2.0") != "" {
		t.Fatal("it published before it was approved")
	}
	r.Must(slices.Concat(asked[1:], []string{"--as", "alice", "--yes"})...)
	must(t, <-done)

	download := r.Write("download", r.published("v1.2.0"))
	if a := r.verdict(0, "", "verify", r.Path("release/release.intoto.jsonl"), "--artifact", download).Action; a.Actor != "publisher" || a.Independence != format.Process {
		t.Errorf("the packet tells %+v", a)
	}
	r.verdict(0, "", "attest", "verify", r.Path("release/provenance.intoto.jsonl"), "--artifact", download, "--signer", "builder", "--type", "slsa")
	r.Must("bundle", "verify", r.Path("release/release.sigstore.json"), "--key", r.Path("release/release.pub"), "--artifact", download)

	predicate, err := protojson.Marshal(statementIn(t, r.Path("release/provenance.intoto.jsonl")).GetPredicate())
	must(t, err)
	said := new(provenance.Provenance)
	must(t, protojson.Unmarshal(predicate, said))
	must(t, said.Validate())
	contains(t, string(predicate), r.repo.Main())
}
