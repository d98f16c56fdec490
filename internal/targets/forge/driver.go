package forge

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/probe"
)

// A Driver reaches the repositories that it was given on one forge, and no others.
type Driver struct {
	forge forge
	repos map[string]Repo
	apps  map[string]*installation // of those repositories that have one
	git   *git.Driver
	home  string
	sleep func(context.Context, time.Duration) error
}

func newDriver(f forge, repos []Repo, folders targets.Folders) (d *Driver, err error) {
	d = &Driver{forge: f, repos: map[string]Repo{}, apps: map[string]*installation{}, home: folders.Home, sleep: sleep}
	var remotes []git.Remote
	for _, r := range repos {
		address, usual, err := f.locate(r.Repo)
		if err != nil {
			return nil, err
		}
		r.Repo, r.API = address, cmp.Or(r.API, usual)
		if _, err := targets.ParseURL(r.API); err != nil {
			return nil, err
		}
		if r, err = d.install(r); err != nil {
			return nil, err
		}
		d.repos[r.Repo] = r
		remotes = append(remotes, git.Remote{Repo: r.Repo, Token: r.Token, CA: r.CA, Signing: r.Signing})
	}
	d.git, err = git.New(remotes, folders.Home, folders.Cache)
	return d, err
}

// Check is [git.Driver.Check].
func (d *Driver) Check(ctx context.Context) []targets.Finding { return d.git.Check(ctx) }

// open returns a pull request of a listed repository. It does not read it.
func (d *Driver) open(s *spec, repo, pull string) (*request, error) {
	number, err := strconv.Atoi(pull)
	if err != nil || number < 1 || strconv.Itoa(number) != pull {
		return nil, attest.BadInput.Errorf("name the pull request by its number, as in --arg pull=42")
	}
	r, ok := d.repos[repo]
	if !ok {
		return nil, attest.TargetNotListed.Errorf("config.yaml does not list %.200q under targets.%s", repo, d.forge.section())
	}
	token, err := r.Token.Read(d.home)
	if err != nil {
		return nil, err
	}
	a, err := d.connect(r, token)
	if err != nil {
		return nil, err
	}
	return &request{forge: d.forge, api: a, spec: s, number: number}, nil
}

// openAction is open for an action, which must show approvers the policy's checks.
func (d *Driver) openAction(s *spec, args arguments) (*request, error) {
	if args.Checks != s.required() {
		return nil, attest.ArgumentsMismatch.Errorf("the action's checks are not the policy's, which are: %s", s.required())
	}
	return d.open(s, args.Repo, fmt.Sprint(args.Pull))
}

// arguments are the tool's. An actor names the repository and the pull request.
type arguments struct {
	git.Merge
	Pull   any    `json:"pull"` // a number, or the same as text
	Checks string `json:"checks"`
}

func decode(data []byte) (args arguments, err error) {
	err = targets.Decode("the arguments of a merge", data, &args)
	if number, ok := args.Pull.(float64); ok {
		args.Pull = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return args, err
}

// Plan implements [targets.Driver]. It reads all that Prepare does, and so
// serves as a preflight.
func (d *Driver) Plan(ctx context.Context, p *targets.Proposal) (_ []byte, err error) {
	want, err := decode(p.Arguments)
	if err != nil {
		return nil, err
	}
	s, err := parse(p.Definition.Target.Spec)
	if err != nil {
		return nil, err
	}
	if want.Repo, _, err = d.forge.locate(want.Repo); err != nil {
		return nil, err
	}
	defer func() { d.doubt(want.Repo, err) }()
	want.Checks = cmp.Or(want.Checks, s.required())
	r, err := d.openAction(s, want)
	if err != nil {
		return nil, err
	}
	merge, err := r.admit(ctx, want.Merge)
	if err != nil {
		return nil, err
	}
	push, err := d.git.Build(ctx, merge, r.source(merge, p.Nonce))
	if err != nil {
		return nil, err
	}
	defer push.Close()
	if err := r.passed(ctx, push.HeadCommit); err != nil {
		return nil, err
	}
	want.Merge = push.Merge
	return targets.Encode(want)
}

// Prepare implements [gateway.Target].
func (d *Driver) Prepare(ctx context.Context, call *gateway.Call) (_ gateway.Write, err error) {
	want, err := decode(call.Arguments)
	if err != nil {
		return nil, err
	}
	s, err := parse(call.Spec)
	if err != nil {
		return nil, err
	}
	defer func() { d.doubt(want.Repo, err) }()
	r, err := d.openAction(s, want)
	if err != nil {
		return nil, err
	}
	if err := r.still(ctx, want.Merge); err != nil {
		return nil, err
	}
	push, err := d.git.Ready(ctx, want.Merge, r.source(want.Merge, call.Nonce), r.atTurn)
	if err != nil {
		return nil, err
	}
	return write{push, r}, nil
}

// Read implements [gateway.Reader].
func (d *Driver) Read(ctx context.Context, q *probe.Query) (_ *probe.Reading, err error) {
	s, err := parse(q.Spec)
	if err != nil {
		return nil, err
	}
	defer func() { d.doubt(q.Fields["repo"], err) }()
	r, err := d.open(s, q.Fields["repo"], q.Fields["pull"])
	if err != nil {
		return nil, err
	}
	reading, err := d.git.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := d.forge.observe(ctx, r.api, s, r.number, reading); err != nil {
		return nil, err
	}
	return reading, nil
}
