package service_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/oidctest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

const openAPIFile = "../../docs/openapi.yaml"

var update = flag.Bool("update", false, "write docs/openapi.yaml")

type operation struct {
	in, out reflect.Type
	summary string
}

func op[In, Out any](summary string) operation {
	return operation{reflect.TypeFor[In](), reflect.TypeFor[Out](), summary}
}

var operations = map[*wire.Route]operation{
	wire.Roots:      op[wire.Empty, attest.Set]("Every version of the root, to check against a pin"),
	wire.Job:        op[wire.Trade, attest.Set]("Trade a job's token for a certificate, which comes with the roots; safe to repeat with the same key"),
	wire.Caller:     op[wire.Empty, wire.Holder]("Whom the authority takes the caller for"),
	wire.Announce:   op[wire.Address, wire.Empty]("Say where the calling gateway or probe answers"),
	wire.Locate:     op[wire.Peer, wire.Location]("Where a gateway or a probe answers"),
	wire.Journal:    op[wire.After, attest.Set]("A head, the journal's entries after so many, and what they publish"),
	wire.Roster:     op[api.RosterRequest, api.Roster]("Every root, certificate and binding, or the roots and some keys' latest certificates; answered even by a frozen ledger"),
	wire.Vouch:      op[wire.Leaves, attest.Set]("The whole journal under a new head, with proofs of these leaves"),
	wire.Head:       op[wire.Leaves, attest.Set]("A new head with an excerpt of the journal, and proofs of these leaves"),
	wire.Restraints: op[wire.Empty, api.Restrained]("What is suspended, and the limits that are near their end"),
	wire.Tile:       op[api.Tile, []byte]("Some hashes of the log's tree, as a C2SP tile"),
	wire.Witnessing: op[api.WitnessRequest, api.Witnessing]("What the witnesses last answered, or answer now"),
	wire.Packet:     op[wire.Action, attest.Set]("An action's packet"),
	wire.Log:        op[wire.From, api.LogPage]("A page of the log"),
	wire.Original:   op[wire.Digest, []byte]("An attestation or a trusted root that was taken in"),
	wire.Lookup:     op[wire.Name, attest.Set]("A few of the statements whose ids begin with these hex digits"),
	wire.Status:     op[wire.Action, api.Status]("Where an action stands, with its arguments for its actor, approvers and gateway"),
	wire.Pending:    op[api.Page, []api.Status]("A page of the actions that wait or are ready and that the caller may read. If the last has next, send that as after"),
	wire.Work:       op[wire.Name, api.Work]("A work item"),
	wire.Actions:    op[api.Query, api.Listing]("A page of the actions that a filter picks and the caller may read. While it has next, even if it is empty, send that as after"),
	wire.Tally:      op[api.Filter, api.Tally]("How many actions have not run or have an open outcome, by condition"),
	wire.Standing:   op[wire.Empty, []api.Decision]("The standing decisions that have not run out, and those that lately did"),
	wire.Works:      op[api.Page, api.Works]("A page of the work items"),
	wire.Setback:    op[wire.Cause, wire.Empty]("Say why the calling gateway did not claim an action; this spends and stops nothing"),
	wire.Impact:     op[api.Revocation, api.Impact]("What a revocation would do"),
	wire.Attest:     op[api.Attestation, api.Intake]("Hand in an attestation as evidence"),
	wire.Submit:     op[attest.Set, wire.Empty]("Hand in roots, certificates, bindings, changes and decisions, all or none, or show a head or a claim that the log may have lost; safe to repeat"),
	wire.Propose:    op[api.Proposal, api.Status]("Hand in the caller's action and its arguments"),
	wire.Count:      op[wire.Action, api.Status]("Spend an action that the actor's own host runs"),
	wire.Note:       op[api.Note, wire.Empty]("Log the actor's word that a call ran or was refused"),
	wire.Grant:      op[wire.Action, gateway.Granted]("Mint a grant, which spends nothing"),
	wire.Claim:      op[gateway.ClaimRequest, gateway.Claimed]("Spend an action; if the reply is lost, do not write"),
	wire.Inquire:    op[wire.Action, gateway.Inquiry]("A claim, its last manifest, and a new probe request"),
	wire.Seal:       op[attest.Set, wire.Empty]("Enter a manifest in the log"),
	wire.Unsettled:  op[wire.Empty, []gateway.Unsettled]("The caller's claims that have no final outcome"),
	wire.Branches:   op[wire.Empty, []api.Branch]("Where the next history of each branch begins"),
	wire.History:    op[attest.Set, api.Reconciled]("Log a probe's history of a branch, and say what has no packet"),
	wire.Reconcile:  op[api.ReconcileRequest, []api.Reconciled]("List the branches that a tool merges into, and log their histories"),
	wire.Plan:       op[api.PlanRequest, wire.Arguments]("Complete an action's arguments by reading the target"),
	wire.Offers:     op[api.OffersRequest, []api.Offer]("The MCP tools that the caller can reach"),
	wire.Run:        op[wire.Action, gateway.Report]("Run an action, as its actor or one of its approvers; only the actor gets the target's reply"),
	wire.Recover:    op[remote.Recovery, remote.Recovered]("Settle one claim or every open one, by reading only"),
	wire.Observe:    op[attest.Set, attest.Set]("Answer a probe request, for the gateway that it is about"),
}

// A mapping is keys and values in turn, and keeps their order.
type mapping []any

func object(pairs ...any) mapping { return pairs }

func (m mapping) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, v := range m {
		item := new(yaml.Node)
		if err := item.Encode(v); err != nil {
			return nil, err
		}
		node.Content = append(node.Content, item)
	}
	return node, nil
}

type schemas map[string]any

func (all schemas) of(t reflect.Type) any {
	named := func(name string, schema any) any {
		all[name] = schema
		return object("$ref", "#/components/schemas/"+name)
	}
	switch t {
	case reflect.TypeFor[attest.Set]():
		return named("Set", object("type", "array", "description", "The lines of a packet, as format.md defines them.", "items", object("type", "object")))
	case reflect.TypeFor[attest.ID]():
		return named("ID", object("type", "string", "pattern", "^sha256:[0-9a-f]{64}$"))
	case reflect.TypeFor[format.Time](), reflect.TypeOf(gateway.Unsettled{}.ClaimedAt):
		return object("type", "string", "format", "date-time")
	case reflect.TypeFor[[]byte]():
		return object("type", "string", "format", "byte")
	case reflect.TypeFor[jsontext.Value](), reflect.TypeFor[format.Object]():
		return object("type", "object")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return all.of(t.Elem())
	case reflect.String:
		return object("type", "string")
	case reflect.Bool:
		return object("type", "boolean")
	case reflect.Int, reflect.Int64:
		return object("type", "integer", "format", "int64")
	case reflect.Slice:
		return object("type", "array", "items", all.of(t.Elem()))
	case reflect.Map:
		return object("type", "object", "additionalProperties", all.of(t.Elem()))
	}
	properties, required := mapping{}, []string{}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous || !f.IsExported() || name == "-" {
			continue
		}
		if properties = append(properties, object(name, all.of(f.Type))...); !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}
	schema := object("type", "object", "properties", properties)
	if len(required) > 0 {
		schema = append(schema, object("required", required)...)
	}
	return named(t.Name(), schema)
}

func describeAPI(t *testing.T) []byte {
	all, paths := schemas{}, mapping{}
	content := func(t reflect.Type) any { return object("application/json", object("schema", all.of(t))) }
	for _, r := range wire.Routes {
		o, ok := operations[r]
		if !ok {
			t.Fatalf("add %s to operations", r.Path())
		}
		callers := "any current key"
		if len(r.Roles) > 0 {
			callers = strings.Trim(strings.ReplaceAll(fmt.Sprint(r.Roles), " ", ", "), "[]")
		} else if r.Public {
			callers = "anyone"
		}
		post := object("operationId", r.Name, "tags", []string{r.Service}, "summary", o.summary,
			"description", fmt.Sprintf("For %s. Takes at most %d KiB and %v.", callers, r.Limit>>10, r.Timeout),
			"requestBody", object("required", true, "content", content(o.in)),
			"responses", object("200", object("description", "Done", "content", content(o.out)), "default", object("$ref", "#/components/responses/Refusal")))
		if r.Public {
			post = append(post, object("security", []any{})...)
		}
		paths = append(paths, object(r.Path(), object("post", post))...)
	}
	data := bytes.NewBufferString("# Written by: go test ./internal/service -run OpenAPIFile -update\n")
	encoder := yaml.NewEncoder(data)
	encoder.SetIndent(2)
	err := encoder.Encode(object(
		"openapi", "3.0.3",
		"info", object("title", "Countersign", "version", "1", "description", "api.md says how to sign a request. A reply may gain members; a request must have no others."),
		"security", []any{object("signature", []any{})},
		"paths", paths,
		"components", object(
			"securitySchemes", object("signature", object("type", "http", "scheme", "Countersign")),
			"responses", object("Refusal", object("description", "Why not; api.md lists the statuses", "content", content(reflect.TypeFor[attest.Error]()))),
			"schemas", all),
	))
	if err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestOpenAPIFileFollowsTheRoutes(t *testing.T) {
	want := describeAPI(t)
	if *update {
		if err := os.WriteFile(openAPIFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got := bytes.ReplaceAll(testenv.ReadFile(t, openAPIFile), []byte("\r"), nil); !bytes.Equal(got, want) {
		t.Error("docs/openapi.yaml is out of date: go test ./internal/service -run OpenAPIFile -update")
	}
}

// An inspector is a proxy before all three services that holds their traffic to the file.
type inspector struct {
	t    *testing.T
	doc  *openapi3.T
	team *servicetest.Team
	seen sync.Map // path and status
}

func (p *inspector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	item := p.doc.Paths.Find(r.URL.Path)
	if item == nil {
		p.t.Errorf("%s is not in the file", r.URL.Path)
		return
	}
	in := &openapi3filter.RequestValidationInput{
		Request: r, Route: &routers.Route{Spec: p.doc, Path: r.URL.Path, PathItem: item, Method: r.Method, Operation: item.Post},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
	if err := openapi3filter.ValidateRequest(r.Context(), in); err != nil {
		p.t.Errorf("a request to %s: %v", r.URL.Path, err)
	}
	to, _ := url.Parse(serviceOf(p.team, item.Post.Tags[0]).URL)
	proxy := httputil.NewSingleHostReverseProxy(to)
	proxy.ModifyResponse = func(reply *http.Response) error {
		body, err := io.ReadAll(reply.Body)
		out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: reply.StatusCode, Header: reply.Header}
		if err := openapi3filter.ValidateResponse(r.Context(), out.SetBodyBytes(body)); err != nil {
			p.t.Errorf("a reply from %s: %v", r.URL.Path, err)
		}
		p.seen.Store(fmt.Sprint(r.URL.Path, " ", reply.StatusCode), true)
		reply.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ServeHTTP(w, r)
}

const trafficPolicy = `
tools:
  - {id: git.merge, target: git.merge}
  - {id: notes.read, class: read, fields: {name: {from: /name}}}
gatedPermissions:
  - {id: merge, version: 2, capabilities: [git.merge], gate: {decisions: standing}}
  - {id: read, version: 1, capabilities: [notes.read], gate: {mode: doctrine, doctrine: [{id: all, verdict: admit, when: "true"}]}}
`

func TestTrafficFitsTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromFile(openAPIFile)
	if err != nil {
		t.Fatal(err)
	}
	// The one scheme that the validator does not know.
	doc.Components.SecuritySchemes["signature"].Value.Scheme = "bearer"
	check(t, doc.Validate(t.Context()))
	for _, s := range doc.Components.Schemas { // so that a member which the file lacks is noticed
		if s.Value.Type.Is("object") {
			s.Value.WithoutAdditionalProperties()
		}
	}
	repo := clitest.NewRepo(t)
	admin := clitest.Init(t, "--repo", repo.Dir)
	issuer := oidctest.Start(t)
	admin.Publish(trafficPolicy + "workloads: [{id: ci, version: 1, principal: builder, issuer: " + issuer.URL + ", audience: here, gitlab: {project_id: 20, namespace_id: 72, pipeline_source: push}}]")
	team := servicetest.New(t, admin)
	agent, alice := team.Agent, team.Join("alice", "approver", "--owner", "*")
	p := &inspector{t: t, doc: doc, team: team}
	proxy := httptest.NewServer(p)
	defer proxy.Close()
	for _, h := range []*clitest.Home{agent, alice, team.Gateway.Home, team.Probe.Home} {
		servicetest.Configure(t, h, func(c *home.Config) {
			c.Authority, c.Targets = proxy.URL, admin.Open().Config.Targets
			c.Addresses = map[string]string{"gateway": proxy.URL, "probe": proxy.URL}
		})
	}
	for _, s := range []*servicetest.Service{team.Probe, team.Gateway} {
		s.Start()
		defer s.Stop()
	}

	id := agent.Must(repo.Merge("feature")...)
	agent.Fails(3, attest.ApprovalMissing, "run", id)
	alice.Must("pending")
	alice.Must("approve", id, "--yes")
	testenv.Must(testenv.Must(alice.Open().Authority(t.Context(), nil)).Pending(t.Context()))
	alice.Must("show", attest.ID(id).Short())
	gatewayAuthority := testenv.Must(team.Gateway.Home.Open().Authority(t.Context(), nil))
	check(t, gatewayAuthority.Setback(t.Context(), attest.ID(id), &attest.Error{Reason: "checks_failed", Message: "lint failed"}))
	alice.Must("status")
	alice.Must("work", "list")
	agent.Must("run", id, "-o", agent.Path("packet.jsonl"))
	alice.Must("log", "--since", "1h", "--field", "base=main")
	alice.Must("approve", "--standing", "--binding", "merge", "--yes")
	testenv.Must(testenv.Must(alice.Open().Authority(t.Context(), nil)).Standing(t.Context()))
	agent.Must("recover")
	testenv.Must(gatewayAuthority.Inquire(t.Context(), attest.ID(id)))
	agent.Must("reconcile", "git.merge")
	agent.Must("journal", "export", agent.Path("packet.jsonl"))
	alice.Must("suspend", "agent")
	alice.Must("resume", "agent", "--yes")
	agent.Must("journal", "publish", agent.Path("feed"))
	agent.Must("attest", agent.Write("app", "built"), "--type", "slsa", "--predicate", agent.Write("p.json", "{}"), "-o", agent.Path("app.jsonl"))
	alice.Must("export", "--dir", alice.Path("export"))
	alice.Must("revoke", "alice", "--all", "--dry-run")
	alice.Must("join", proxy.URL, "--root", admin.Root)
	job := clitest.New(t)
	job.Must("join", proxy.URL, "--root", admin.Root, "--oidc", "--token-file", job.Write("token", issuer.Token("here", oidctest.GitLab())))

	h := agent.Open()
	a := testenv.Must(h.Authority(t.Context(), nil))
	read := attest.ID(agent.Must("propose", "notes.read", "--arg", "name=todo"))
	testenv.Must(a.Count(t.Context(), read))
	check(t, a.Note(t.Context(), &api.Note{Event: format.EventResult, Tool: "notes.read", Action: read}))
	a = testenv.Must(alice.Open().Authority(t.Context(), nil))
	leaves := testenv.Must(a.Log(t.Context(), 0)).Leaves
	testenv.Must(a.Original(t.Context(), leaves[len(leaves)-1].ID)) // the note's record
	testenv.Must(testenv.Must(h.Gateway(t.Context(), nil, "")).Offers(t.Context(), &api.OffersRequest{Work: format.Default}))

	for _, r := range wire.Routes {
		if _, ok := p.seen.Load(r.Path() + " 200"); !ok {
			t.Errorf("no call of %s succeeded in this test", r.Path())
		}
	}
}
