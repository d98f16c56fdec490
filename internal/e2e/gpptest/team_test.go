package gpptest

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

// A team is a home with the approvers alice and bob and the actor agent.
type team struct {
	*clitest.Home
	t    *testing.T
	repo *clitest.Repo
}

// tools are run by the agent's own host, so a call of one needs no target.
const tools = `
tools:
  - {id: note, class: write-internal, fields: {topic: {}, amount: {optional: true}}}
  - {id: search, class: read, fields: {topic: {}}}
`

// newTeam publishes a policy. If that mentions REPO, the team gets a repository.
func newTeam(t *testing.T, policy string) *team {
	t.Helper()
	t.Parallel()
	m := &team{t: t}
	args := []string{"--approver", "alice", "--approver", "bob"}
	if strings.Contains(policy, "REPO") {
		m.repo = clitest.NewRepo(t)
		args = append(args, "--repo", m.repo.Dir)
	}
	m.Home = clitest.Init(t, args...)
	m.publish(policy)
	return m
}

func (m *team) publish(policy string) {
	m.t.Helper()
	if m.repo != nil {
		policy = strings.ReplaceAll(policy, "REPO", m.repo.Dir)
	}
	m.Publish(policy)
}

// do runs a command line, whose words hold no spaces, that must succeed.
func (m *team) do(line string, more ...string) string {
	m.t.Helper()
	return m.Must(append(strings.Fields(line), more...)...)
}

// fails is do for a line that must fail in this way. It returns the message.
func (m *team) fails(exit int, reason attest.Reason, line string, more ...string) string {
	m.t.Helper()
	return m.Fails(exit, reason, append(strings.Fields(line), more...)...)
}

// An agent is an actor with a client that lives as long as an agent's host does.
type agent struct {
	*client.Client
	t    *testing.T
	key  *signed.Key
	work string
}

func (m *team) agent(name string) *agent {
	m.t.Helper()
	h := m.Open()
	key, err := h.Identity(m.t.Context(), home.Who{Role: format.RoleActor, Principal: name})
	if err != nil {
		m.t.Fatal(err)
	}
	c, err := h.Client(m.t.Context(), key)
	if err != nil {
		m.t.Fatal(err)
	}
	return &agent{Client: c, t: m.t, key: key}
}

// in returns the same agent in another work item.
func (a agent) in(work string) *agent {
	a.work = work
	return &a
}

// propose asks for a call, with arguments as NAME=TEXT.
func (a *agent) propose(tool string, pairs ...string) (*api.Status, error) {
	arguments := map[string]string{}
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		arguments[name] = text
	}
	data, err := json.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	return a.Propose(a.t.Context(), a.key, nil, client.Request{Tool: tool, Work: a.work, Arguments: data})
}

// An outcome is what became of a call.
type outcome struct {
	t   *testing.T
	id  string
	err error
}

// call proposes a call and spends it, as an agent's host does.
func (a *agent) call(tool string, pairs ...string) outcome {
	status, err := a.propose(tool, pairs...)
	if err != nil {
		return outcome{a.t, "", err}
	}
	return a.retry(string(status.Action))
}

// retry spends a call that was proposed earlier.
func (a *agent) retry(id string) outcome {
	_, err := a.Authority.Count(a.t.Context(), attest.ID(id))
	return outcome{a.t, id, err}
}

func (o outcome) is(exit int, reason attest.Reason) string {
	o.t.Helper()
	if attest.ExitCode(o.err) != exit || attest.ReasonOf(o.err) != reason {
		o.t.Fatalf("got %d, %q (%v); want %d, %q", attest.ExitCode(o.err), attest.ReasonOf(o.err), o.err, exit, reason)
	}
	return o.id
}

func (o outcome) admitted() string                    { o.t.Helper(); return o.is(0, "") }
func (o outcome) refused(reason attest.Reason) string { o.t.Helper(); return o.is(1, reason) }
func (o outcome) waits(reason attest.Reason) string   { o.t.Helper(); return o.is(3, reason) }

// prompts returns how many actions wait for a person, or to be run.
func (m *team) prompts() int {
	m.t.Helper()
	var pending []any
	m.JSON(&pending, "pending")
	return len(pending)
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
