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
		remotes = append(remotes, git.Remote{Repo: r.Repo, Token: r.Token, CA: r.CA})
	}
	d.git, err = git.New(remotes, folders.Home, folders.Cache)
	return d, err
}

// Check is [git.Driver.Check].
func (d *Driver) Check(ctx context.Context) []targets.Finding { return d.git.Check(ctx) }

// open returns the API of a listed repository, and a pull request's number.
func (d *Driver) open(repo, pull string) (*api, int, error) {
	number, err := strconv.Atoi(pull)
	if err != nil || number < 1 || strconv.Itoa(number) != pull {
		return nil, 0, attest.BadInput.Errorf("name the pull request by its number, as in --arg pull=42")
	}
	r, ok := d.repos[repo]
	if !ok {
		return nil, 0, attest.TargetNotListed.Errorf("config.yaml does not list %.200q under targets.%s", repo, d.forge.section())
	}
	token, err := r.Token.Read(d.home)
	if err != nil {
		return nil, 0, err
	}
	a, err := d.connect(r, token)
	return a, number, err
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
func (d *Driver) Plan(ctx context.Context, p *targets.Proposal) ([]byte, error) {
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
	want.Checks = cmp.Or(want.Checks, s.required())
	push, err := d.build(ctx, s, want, p.Nonce)
	if err != nil {
		return nil, err
	}
	defer push.Close()
	want.Merge = push.Merge
	return targets.Encode(want)
}

// Prepare implements [gateway.Target].
func (d *Driver) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	want, err := decode(call.Arguments)
	if err != nil {
		return nil, err
	}
	s, err := parse(call.Spec)
	if err != nil {
		return nil, err
	}
	push, err := d.build(ctx, s, want, call.Nonce)
	if err != nil {
		return nil, err
	}
	if err := push.Is(want.Merge); err != nil {
		push.Close()
		return nil, err
	}
	return push, nil
}

func (d *Driver) build(ctx context.Context, s *spec, want arguments, nonce string) (_ *write, err error) {
	defer func() { d.doubt(want.Repo, err) }()
	if want.Checks != s.required() {
		return nil, attest.ArgumentsMismatch.Errorf("the action's checks are not the policy's, which are: %s", s.required())
	}
	a, number, err := d.open(want.Repo, fmt.Sprint(want.Pull))
	if err != nil {
		return nil, err
	}
	p, err := d.forge.pull(ctx, a, number)
	if err != nil {
		return nil, err
	}
	if err := s.admits(p); err != nil {
		return nil, err
	}
	if err := p.fill(&want.Merge); err != nil {
		return nil, err
	}
	// The base repository has this ref for a fork's pull request too.
	from := git.Source{Ref: fmt.Sprintf("refs/pull/%d/head", number), Title: fmt.Sprintf("Merge pull request #%d from %s", number, want.Head), Nonce: nonce}
	push, err := d.git.Build(ctx, want.Merge, from)
	if err != nil {
		return nil, err
	}
	// Last, since a fetch can be slow, and nothing holds a check still until the push.
	if err := d.passed(ctx, a, s, push.HeadCommit); err != nil {
		push.Close()
		return nil, err
	}
	return &write{Push: push, forge: d.forge, api: a, number: number}, nil
}

// passed returns nil if each required check of a commit has succeeded.
func (d *Driver) passed(ctx context.Context, a *api, s *spec, commit string) error {
	runs, err := d.forge.runs(ctx, a, s, commit)
	if err != nil {
		return err
	}
	return s.passedBy(runs, commit)
}

// A write is a push, and then a word to the forge.
type write struct {
	*git.Push
	forge  forge
	api    *api
	number int
}

// Send reports the push. What becomes of the pull request changes only the message.
func (w *write) Send(ctx context.Context) gateway.Result {
	result := w.Push.Send(ctx)
	if result.Dispatch != gateway.Acknowledged {
		return result
	}
	done, err := w.forge.conclude(ctx, w.api, w.number, w.Merge)
	if err != nil {
		done = "may still be open, so close it by hand: " + w.api.secrets.Quote(err.Error())
	}
	if done != "" {
		result.Message += fmt.Sprintf("; pull request %d %s", w.number, done)
	}
	return result
}

// Read implements [gateway.Reader].
func (d *Driver) Read(ctx context.Context, q *probe.Query) (_ *probe.Reading, err error) {
	defer func() { d.doubt(q.Fields["repo"], err) }()
	a, number, err := d.open(q.Fields["repo"], q.Fields["pull"])
	if err != nil {
		return nil, err
	}
	reading, err := d.git.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := d.forge.observe(ctx, a, number, reading); err != nil {
		return nil, err
	}
	return reading, nil
}
