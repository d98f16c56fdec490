package policy

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

const jobsPolicy = `
evidence: [{id: provenance, predicate_type: "https://slsa.dev/provenance/v1", signer: builder}]
workloads:
  - id: build
    version: 1
    principal: builder
    github: {repository_id: 74, repository_owner_id: 65, event_name: [push, release], ref: refs/tags/v*, environment: build}
  - id: publish
    version: 1
    principal: publisher
    github: {repository_id: 74, repository_owner_id: 65, event_name: push, environment: publish}
  - id: lab
    version: 1
    principal: tester
    audience: https://authority.example.com
    gitlab: {project_id: 20, namespace_id: 72, pipeline_source: [push, web], ref_protected: true}
  - id: pod
    version: 1
    principal: deployer
    issuer: https://kubernetes.default.svc
    audience: cluster
    kubernetes: {serviceaccount/uid: 0b6b5cb1-6a4c-4a2f-9f0e-2b1f7c9d3e11}
  - id: kite
    version: 1
    principal: flyer
    issuer: https://ci.example.com
    audience: kites
    stable_ids: [pipeline_uuid]
    claims: {pipeline_uuid: abc}
`

func TestWorkloadsCompile(t *testing.T) {
	t.Parallel()
	rules := byName(compile(t, parse(jobsPolicy)))
	build, pod := rules["build"].Workload, rules["pod"].Workload
	if build.Issuer != "https://token.actions.githubusercontent.com" || !build.KeyBound || build.Life != 6*3600 || build.Claims["ref"].Pattern != "refs/tags/v*" {
		t.Errorf("build is %+v", build)
	}
	if pod.KeyBound || len(pod.Claims["kubernetes.io/serviceaccount/uid"].Equals) != 1 {
		t.Errorf("pod is %+v", pod)
	}
	if err := validate(t, jobsPolicy); err != nil {
		t.Errorf("the schema refuses it: %v", err)
	}
	for _, v := range []*View{parse(jobsPolicy).View(nil), PublishedView(compile(t, parse(jobsPolicy)))} {
		if text := v.String(); !strings.Contains(text, "workload lab, version 1") || !strings.Contains(text, `ref_protected is "true"`) || strings.Contains(text, "binding lab") {
			t.Errorf("it is shown as:\n%s", text)
		}
	}
}

func TestWorkloadsThatAreOpen(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"repository_id: 74", "repository: acme/app", "does not pin repository_id"},
		{"repository_id: 74", "repository_id: acme/app", "does not pin repository_id"},
		{"repository_id: 74", `repository_id: "*"`, "does not pin repository_id"},
		{"repository_id: 74", `repository_id: "74|7*"`, "does not pin repository_id"},
		{"repository_id: 74", "repository_id: {}", "does not pin repository_id"},
		{"repository_owner_id: 65, ", "", "does not pin repository_owner_id"},
		{"event_name: [push, release], ", "", "does not list the events"},
		{"[push, release]", "p*", "does not list the events"},
		{"[push, release]", "[push, pull_request_target]", "fork"},
		{"[push, release]", "[push, deployment]", "fork"},
		{"[push, release]", "push|workflow_run", "fork"},
		{"[push, release]", "issue_comment", "fork"},
		{"project_id: 20", "project_path: acme/app", "does not pin project_id"},
		{"[push, web]", "merge_request_event", "fork"},
		{"[push, web]", "parent_pipeline", "fork"},
		{"serviceaccount/uid", "serviceaccount/name", "does not pin kubernetes.io/serviceaccount/uid"},
		{"    stable_ids: [pipeline_uuid]\n", "", "pins no stable id"},
		{"pipeline_uuid: abc", "pipeline_uuid: a*", "does not pin"},
		{"https://ci.example.com", "https://token.actions.githubusercontent.com/acme", "issues the tokens of github"},
		{"https://ci.example.com", "http://ci.example.com", "https URL"},
		{"    issuer: https://kubernetes.default.svc\n", "", "https URL"},
		{"    audience: cluster\n", "", "no audience"},
		{"    claims: {pipeline_uuid: abc}\n", "", "must say once"},
		{"principal: builder", "principal: builder\n    binds_key: false", "binds_key cannot be false"},
		{"principal: builder", "principal: builder\n    life: P6D", "five days"},
		{"principal: builder", "principal: builder\n    profile: absent", "no profile"},
		{"ref_protected: true", "user_email: a*", "e-mail"},
		{"ref_protected: true", "sub: sam@example.com", "e-mail"},
		{"id: build\n", "id: builder\n", "ambiguous"},
		{"principal: tester", "principal: builder\n    acts_for: alice", "different terms"},
		{", environment: publish", "", "vouch for what it proposes"},
	} {
		if _, err := parse(edit(t, jobsPolicy, c[0], c[1])).Compile(); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q for %q: %v; want %q", c[1], c[0], err, c[2])
		}
	}
}

func TestWorkloadChanges(t *testing.T) {
	t.Parallel()
	before := compile(t, parse(jobsPolicy))
	for _, c := range []struct {
		old, next string
		want      Effect
	}{
		{"refs/tags/v*", "refs/tags/*", Widens},
		{"refs/tags/v*", "refs/tags/v1*", Narrows},
		{"[push, release]", "push", Narrows},
		{", ref: refs/tags/v*", "", Widens},
		{"repository_id: 74", "repository_id: [74, 75]", Widens},
		{"principal: builder", "principal: builder\n    life: 7h", Widens},
		{"principal: builder", "principal: builder\n    life: 1h", Narrows},
		{"principal: builder", "principal: builder\n    acts_for: alice", Narrows},
		{"principal: builder", "principal: builder\n    qualifications: signer", Widens},
		{"principal: builder", "principal: maker", Widens},
		{"https://ci.example.com", "https://ci.example.org", Widens},
		{"audience: cluster", "audience: other", Widens},
		{"audience: cluster", "audience: cluster\n    binds_key: true", Narrows},
	} {
		if d := Plan(before, compile(t, parse(edit(t, jobsPolicy, c.old, c.next)))); d.Effect() != c.want || d.Err() == nil {
			t.Errorf("%q for %q %s, and under its old version: %v; want it %s, and refused", c.next, c.old, d.Effect(), d.Err(), c.want)
		}
	}
	if Plan(nil, before).Effect() != Widens || Plan(before, nil).Effect() != Narrows || Plan(before, before).Effect() != "" {
		t.Error("a new rule should widen, a retired one narrow, and the same one do nothing")
	}
}

func TestTheManualsWorkloads(t *testing.T) {
	t.Parallel()
	blocks := strings.Split(string(testenv.ReadFile(t, "../../docs/pipelines.md")), "```yaml\nworkloads:")[1:]
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		compile(t, parse("workloads:"+text))
	}
	if len(blocks) == 0 {
		t.Error("the manual shows no rule")
	}
}
