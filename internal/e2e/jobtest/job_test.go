package jobtest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/oidctest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const rules = `workloads:
  - id: hub
    version: 1
    principal: publisher
    issuer: %[1]s
    github: {repository_id: 74, repository_owner_id: 65, event_name: push, ref: refs/tags/v*}
  - id: lab
    version: 1
    principal: tester
    issuer: %[1]s
    audience: here
    gitlab: {project_id: 20, namespace_id: 72, pipeline_source: push, ref_protected: true}
  - {id: loose, version: 1, principal: sloppy, issuer: "%[1]s", audience: loose, stable_ids: project_id, claims: {project_id: 20}}
`

// A site is a served authority, whose own home holds every other role.
type site struct {
	*clitest.Shop
	authority *servicetest.Service
}

// join returns the arguments with which a job trades a token.
func (s site) join(job *clitest.Home, token string, more ...string) []string {
	return append([]string{"join", s.authority.URL, "--root", s.Root, "--oidc", "--token-file", job.Write("token", token+"\r\n")}, more...)
}

// onGitHub joins as a process of its own, with the variables of a runner.
func (s site) onGitHub(job *clitest.Home, env []string) (exit int, said string) {
	cmd := job.Command("join", s.authority.URL, "--root", s.Root, "--oidc")
	cmd.Env = append(cmd.Env, env...)
	output, _ := cmd.CombinedOutput() // the exit code tells
	return cmd.ProcessState.ExitCode(), string(output)
}

func TestJobs(t *testing.T) {
	t.Parallel()
	issuer, shop := oidctest.Start(t), clitest.NewShop(t)
	policy := shop.Policy + fmt.Sprintf(rules, issuer.URL)
	shop.Publish(policy)
	s := site{shop, servicetest.Serve(t, shop.Home, "authority")}
	lab := func(changes oidctest.Claims) string { return issuer.Token("here", oidctest.GitLab().With(changes)) }
	tester, token := clitest.New(t), lab(nil)

	t.Run("an issuer that is down spends nothing", func(t *testing.T) {
		issuer.Down.Store(true)
		tester.Fails(6, attest.Unavailable, s.join(tester, token)...)
		issuer.Down.Store(false)
		tester.Says(0, s.join(tester, token), "Joined as tester")
	})

	t.Run("a token is spent once, and a lost reply can be asked for again", func(t *testing.T) {
		first := tester.Must(s.join(tester, token, "--json")...)
		if again := tester.Must(s.join(tester, token, "--json")...); again != first || strings.Contains(first, "sam") {
			t.Errorf("first %s\nand then %s", first, again)
		}
		other := clitest.New(t)
		other.Says(1, s.join(other, token), "already been traded")
		tester.Fails(1, attest.KeyReused, s.join(tester, lab(oidctest.Claims{"job_id": "303"}))...)
	})

	t.Run("a token that meets no rule", func(t *testing.T) {
		job := clitest.New(t)
		for token, says := range map[string]string{
			lab(oidctest.Claims{"project_id": "21"}):                       `project_id "21"`,
			lab(oidctest.Claims{"pipeline_source": "merge_request_event"}): "merge_request_event",
			lab(oidctest.Claims{"ref_protected": nil}):                     "no ref_protected",
			issuer.Token("vault", oidctest.GitLab()):                       `audience "vault"`,
			issuer.Token("countersign", oidctest.GitHub()):                 "with this key",
			issuer.Token("loose", oidctest.GitLab()):                       "under `gitlab`",
		} {
			job.Says(1, s.join(job, token), says)
		}
		job.Says(1, s.join(job, lab(nil), "--as", "alice"), "no rule in force")
		job.Fails(2, attest.BadInput, s.join(job, lab(nil), "--role", "approver")...)
		job.Fails(2, attest.BadInput, s.join(job, "a password")...)
		shop.Fails(2, attest.BadInput, s.join(job, lab(nil))...)
	})

	t.Run("a key that is not the sender's", func(t *testing.T) {
		trade := wire.Trade{Root: attest.ID(s.Root), Token: lab(nil), Public: tester.Open().All()[0].Public.Public}
		trade.Proof = testenv.Must(shop.Open().Named("agent").Sign(trade.Message()))
		if err := wire.Send(t.Context(), &wire.Client{URL: s.authority.URL}, wire.Job, trade); attest.ReasonOf(err) != attest.SignatureInvalid {
			t.Error(err)
		}
	})

	t.Run("a certificate lasts no longer than its rule says", func(t *testing.T) {
		for asked, want := range map[string]time.Duration{"10m": 10 * time.Minute, "9h": time.Hour} {
			job := clitest.New(t)
			job.Must(s.join(job, lab(nil), "--for", asked)...)
			cert := testenv.Must(job.Open().Identity(t.Context(), home.Who{Role: format.RoleActor}))
			if got := cert.NotAfter.Std().Sub(cert.NotBefore.Std()); got != want {
				t.Errorf("asked for %s, and got %v", asked, got)
			}
		}
	})

	publisher := clitest.New(t)
	t.Run("a job on GitHub acts, after the issuer has changed its key", func(t *testing.T) {
		issuer.Rotate()
		if exit, said := s.onGitHub(publisher, issuer.Actions(oidctest.GitHub().With(oidctest.Claims{"event_name": "pull_request_target"}))); exit != 1 {
			t.Fatalf("a fork's job exited with %d: %s", exit, said)
		}
		if exit, said := s.onGitHub(publisher, issuer.Actions(oidctest.GitHub())); exit != 0 {
			t.Fatalf("join exited with %d: %s", exit, said)
		}
		id := publisher.Must("propose", "pay", "--arg", "order=1")
		shop.Says(0, []string{"show", id}, "repository acme/app", "release.yml", "ref refs/tags/v1.0.0", "run 9001", issuer.URL, "authority's word")
		shop.Must("approve", id, "--as", "alice", "--yes")
		shop.Must("approve", id, "--as", "bob", "--yes")
		shop.Show("paid")
		shop.Must("run", id, "-o", shop.Path("packet.jsonl"))
		shop.Says(0, []string{"verify", shop.Path("packet.jsonl"), "--root", s.Root}, "acme/app", "9001")
	})

	t.Run("nobody looks after a job's key", func(t *testing.T) {
		for _, command := range [][]string{{"key", "renew"}, {"key", "list"}, {"doctor"}} {
			if r := shop.Run(command...); strings.Contains(r.Stdout+r.Stderr, "publisher") || r.Stdout == "" {
				t.Errorf("%s: %+v", command, r)
			}
		}
		shop.Fails(2, attest.NotFound, "key", "renew", "publisher")
		shop.Fails(1, attest.KeyReused, "key", "certify", "publisher", "--role", "actor", "--key", publisher.Path("home/keys/job.pub"))
		publisher.Says(0, []string{"key", "list"}, "for one job")
		if said := publisher.Run("doctor").Stdout; !strings.Contains(said, "of publisher is certified until") {
			t.Errorf("its own doctor says:\n%s", said)
		}
		shop.Advance(50 * time.Minute)
		defer shop.Advance(-50 * time.Minute)
		if said := shop.Must("status"); strings.Contains(said, "tester") {
			t.Errorf("status says:\n%s", said)
		}
	})

	t.Run("revoking a rule ends the jobs of all its versions", func(t *testing.T) {
		shop.Write("home/policy.yaml", strings.NewReplacer("id: hub\n    version: 1", "id: hub\n    version: 2", "refs/tags/v*", "refs/tags/*").Replace(policy))
		shop.Says(0, []string{"policy", "publish"}, "hub (version 1 to 2) widens", "running jobs")
		shop.Says(0, []string{"policy", "show"}, "workload hub, version 2")
		publisher.Must("propose", "pay", "--arg", "order=2")
		shop.Says(0, []string{"revoke", "hub", "--reason", "compromised"}, "the workload hub version 2 and 1 earlier version", "certificate of 1 job")
		publisher.Fails(1, attest.Revoked, "propose", "pay", "--arg", "order=3")
		if exit, said := s.onGitHub(clitest.New(t), issuer.Actions(oidctest.GitHub())); exit != 1 {
			t.Errorf("join exited with %d: %s", exit, said)
		}
		tester.Must("propose", "pay", "--arg", "order=4")
		shop.Must("export", "--dir", shop.Path("export"))
		shop.Must("audit", shop.Path("export"), "--root", s.Root)
	})

	if log := s.authority.Log(); strings.Contains(log, "eyJ") || !strings.Contains(log, "job") {
		t.Errorf("the log holds a token, or no trade:\n%s", log)
	}
}

func TestTheRootIsShownARule(t *testing.T) {
	t.Parallel()
	h := clitest.Init(t)
	if err := os.Rename(h.Path("home/keys/root.key"), h.Path("root.key")); err != nil {
		t.Fatal(err)
	}
	drafts := h.Path("drafts.jsonl")
	for version, ref := range []string{"refs/tags/v*", "refs/**"} {
		h.Write("home/policy.yaml", fmt.Sprintf("workloads: [{id: hub, version: %d, principal: publisher, github: {repository_id: 74, repository_owner_id: 65, event_name: push, ref: %q}}]", version+1, ref))
		h.Says(3, []string{"policy", "publish", "--yes", "-o", drafts})
		said := clitest.New(t).Says(0, []string{"root", "sign", drafts, "--key", h.Path("root.key"), "--yes"}, "makes a job the actor publisher", `repository_id is "74"`, "widens")
		if version == 1 && (!strings.Contains(said, `ref was like "refs/tags/v*"`) || strings.Contains(said, "ends every decision")) {
			t.Errorf("the root is shown:\n%s", said)
		}
		h.Must("root", "submit", drafts)
	}
}

func TestABuildersEvidenceOutlivesItsJob(t *testing.T) {
	t.Parallel()
	issuer, shop := oidctest.Start(t), clitest.NewShop(t)
	rule := func(name, more string) string {
		return fmt.Sprintf("  - {id: %s-job, version: 1, principal: %[1]s, issuer: %q, audience: here, gitlab: {project_id: 20, namespace_id: 72, pipeline_source: push, %s}}\n", name, issuer.URL, more)
	}
	shop.Publish(strings.NewReplacer(`{order: "${order}"}`, `{order: "${order}", artifact: "${artifact}"}`, "version: 1", "version: 2", "gate: {threshold: 2}", "preconditions: {evidence: [built]}").Replace(shop.Policy) +
		"evidence: [{id: built, predicate_type: \"https://slsa.dev/provenance/v1\", signer: builder}]\nworkloads:\n" +
		rule("builder", "environment: build, ref: v*") + rule("publisher", "environment: publish") + rule("notifier", "environment: publish"))
	shop.Must("root", "rotate")
	s := site{shop, servicetest.Serve(t, shop.Home, "authority")}
	token := func(environment string) string {
		return issuer.Token("here", oidctest.GitLab().With(oidctest.Claims{"environment": environment}))
	}

	// Of the jobs that race with one token, one gets a certificate.
	var winners []*clitest.Home
	var mu sync.Mutex
	var race sync.WaitGroup
	for _, token := range slices.Repeat([]string{token("build")}, 3) {
		job := clitest.New(t)
		args := s.join(job, token, "--for", "2m")
		race.Go(func() {
			if job.Run(args...).Exit == 0 {
				mu.Lock()
				defer mu.Unlock()
				winners = append(winners, job)
			}
		})
	}
	if race.Wait(); len(winners) != 1 {
		t.Fatalf("one token certified %d keys", len(winners))
	}
	builder, publisher, file := winners[0], clitest.New(t), shop.Write("app", "built")
	builder.Must("attest", file, "--type", "slsa", "--predicate", builder.Write("p.json", "{}"), "-o", builder.Path("app.jsonl"))
	publisher.Says(2, s.join(publisher, token("publish")), "--as")
	publisher.Must(s.join(publisher, token("publish"), "--as", "publisher")...)
	id := publisher.Must("propose", "pay", "--arg", "order=1", "--artifact", file)

	shop.Advance(10 * time.Minute)
	shop.Must("approve", id, "--as", "alice", "--yes")
	shop.Show("paid")
	shop.Must("run", id, "-o", shop.Path("packet.jsonl"))
	shop.Must("verify", shop.Path("packet.jsonl"), "--root", s.Root, "--artifact", file)
	if all := testenv.Must(shop.Open().Excerpt(t.Context(), api.Concern{All: true, Role: format.RoleActor})); all.RoleOf(builder.Open().KeyIDs()[0]) != "" || len(all.Running()) != 1 {
		t.Error("an excerpt should hold the job that is running, and not the one that is over")
	}
}
