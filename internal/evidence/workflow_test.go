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
	"github.com/countersign/countersign/internal/testkit/ocitest"
	"github.com/countersign/countersign/internal/testkit/oidctest"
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
		Environment string
		Env         map[string]string
		Steps       []struct {
			Name, Uses, Run string
			Env             map[string]string
		}
	}
}

// A runner runs a workflow's scripts, and stands in for GitHub around them.
type runner struct {
	*pipeline
	workflow
	repo     *clitest.Repo
	context  map[string]string
	issuer   *oidctest.Issuer
	registry *ocitest.Registry
}

var expression = regexp.MustCompile(`\$\{\{ (\S+) \}\}`)

func (r *runner) job(name string) error {
	temp, workspace := mkdir(r.t, r.Path(name)), mkdir(r.t, r.Path(name+"/workspace"))
	for _, step := range r.Jobs[name].Steps {
		script := strings.ReplaceAll(step.Run, "image attach", "image attach --plain-http")
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case action == "actions/setup-go" || step.Name == "Install Countersign":
			continue // the packaging tests install it
		case strings.HasPrefix(action, "docker/"):
			continue // the image is pushed already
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
		cmd.Env = append(append(cmd.Env, "DOCKER_CONFIG="+r.Path("")), r.issuer.Actions(oidctest.GitHub().With(oidctest.Claims{"environment": r.Jobs[name].Environment}))...)
		env := maps.Clone(r.Env)
		maps.Copy(env, r.Jobs[name].Env)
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
	r := &runner{pipeline: newSite(t), repo: clitest.NewRepo(t), issuer: oidctest.Start(t), registry: ocitest.InProcess(t)}
	text := testenv.ReadFile(t, example, "workflow.yml")
	if must(t, yaml.Unmarshal(text, &r.workflow)); strings.Contains(string(text), "secrets.") {
		t.Error("the workflow has a stored secret")
	}
	digest := r.registry.Push("acme/app", "built")
	r.context = map[string]string{
		"github.ref_name": "v1.2.0", "github.repository": "acme/app", "steps.image.outputs.digest": digest, "needs.build.outputs.digest": digest,
		"vars.COUNTERSIGN_ROOT": r.Root, "vars.ARTIFACT_FOLDER": mkdir(t, r.Path("shared")), "vars.REGISTRY": r.registry.Host,
	}
	r.Write("home/config.yaml", strings.Replace(r.Read("home/config.yaml"), r.Path("")+"']", r.Path("shared")+"']\n  oci: [{url: '"+r.registry.URL+"'}]", 1))
	policy := strings.NewReplacer("https://downloads.example.com", r.url, "registry.example.com", r.registry.Host, "    github:", "    issuer: "+r.issuer.URL+"\n    github:")
	r.Publish(policy.Replace(string(testenv.ReadFile(t, example, "policy.yaml"))))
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
			asked = regexp.MustCompile("`countersign (approve) (sha256:[0-9a-f]+) (sha256:[0-9a-f]+)`").FindStringSubmatch(string(summary))
		}
	}
	approve := slices.Concat(asked[1:], []string{"--as", "alice"})
	if declined := r.Answer("n\n", approve...); declined.Exit != 1 || r.registry.Resolve("acme/app", "v1.2.0") != "" {
		t.Fatalf("it did not wait for a yes: %+v", declined)
	}
	r.downloads.Range(func(path, _ any) bool {
		t.Fatalf("%s was published before it was approved", path)
		return false
	})
	files, digest := []string{"app-v1.2.0.tar.gz", "app-v1.2.0.zip", "changes.txt"}, r.context["steps.image.outputs.digest"]
	shown := r.Answer("y\n", approve...)
	contains(t, shown.Stderr, append(files, digest, "acme/app", "Approve these 2 actions")...)
	must(t, <-done)

	for _, name := range files {
		body, _ := r.downloads.Load("/app/v1.2.0/" + name)
		download := r.Write("download", fmt.Sprint(body))
		a := r.verdict(0, "", "verify", r.Path("release/release.intoto.jsonl"), "--artifact", download).Action
		if a.Actor != "publisher" || a.Independence != format.Process || a.Job.Rule != "publish-job" || a.Job.Claims["repository"] != "acme/app" {
			t.Errorf("the packet tells %+v", a)
		}
		if by := r.verdict(0, "", "attest", "verify", r.Path("release/provenance.intoto.jsonl"), "--artifact", download, "--signer", "builder", "--type", "slsa").Attestation; by.Job.Rule != "build-job" {
			t.Errorf("the attestation tells %+v", by)
		}
	}
	if got := r.Must("image", "fetch", r.registry.Host+"/acme/app:v1.2.0", "--dir", r.Path("evidence"), "--plain-http", "--registry-config", r.registry.Logins); got != digest {
		t.Errorf("the tag is at %s", got)
	}
	r.verdict(0, "", "verify", testenv.Must(filepath.Glob(r.Path("evidence/packet-*")))[0], "--digest", digest)
	r.verdict(0, "", "attest", "verify", testenv.Must(filepath.Glob(r.Path("evidence/attestation-*")))[0], "--digest", digest, "--signer", "builder")
	r.Must("export", "--dir", r.Path("export"))
	r.Must("audit", r.Path("export"), "--root", r.Root)

	predicate, err := protojson.Marshal(statementIn(t, r.Path("release/provenance.intoto.jsonl")).GetPredicate())
	must(t, err)
	said := new(provenance.Provenance)
	must(t, protojson.Unmarshal(predicate, said))
	must(t, said.Validate())
	contains(t, string(predicate), r.repo.Main())
}
