package github

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/probe"
)

// A Repo is a GitHub repository that this process may reach.
type Repo struct {
	Repo  string         `yaml:"repo"`          // https://github.com/OWNER/NAME
	API   string         `yaml:"api,omitempty"` // by default api.github.com, or /api/v3 on any other host
	Token targets.Secret `yaml:"token,omitempty"`
	CA    string         `yaml:"ca,omitempty"`
}

// A Driver reaches the repositories that it was given, and no others.
type Driver struct {
	repos map[string]Repo
	git   *git.Driver
	home  string
	sleep func(context.Context, time.Duration) error
}

// New returns a driver. The folders are as for [git.New].
func New(repos []Repo, home, cache string) (d *Driver, err error) {
	d = &Driver{repos: map[string]Repo{}, home: home, sleep: sleep}
	var remotes []git.Remote
	for _, r := range repos {
		if r.Repo, err = normalize(r.Repo); err != nil {
			return nil, err
		}
		standard := strings.Join(strings.Split(r.Repo, "/")[:3], "/") + "/api/v3"
		if strings.HasPrefix(r.Repo, public) {
			standard = "https://api.github.com"
		}
		r.API = cmp.Or(r.API, standard)
		if _, err := targets.ParseURL(r.API); err != nil {
			return nil, err
		}
		d.repos[r.Repo] = r
		remotes = append(remotes, git.Remote{Repo: r.Repo, Token: r.Token, CA: r.CA})
	}
	d.git, err = git.New(remotes, home, cache)
	return d, err
}

const public = "https://github.com/"

// normalize also takes OWNER/NAME, for a repository on github.com.
func normalize(repo string) (string, error) {
	if !strings.Contains(repo, ":") {
		repo = public + repo
	}
	repo, err := git.Normalize(repo)
	if err == nil && (!strings.HasPrefix(repo, "http") || strings.Count(repo, "/") != 4) {
		return "", attest.BadInput.Errorf("%.200q is not a GitHub repository such as %sOWNER/NAME", repo, public)
	}
	return strings.TrimSuffix(repo, ".git"), err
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
		return nil, 0, attest.TargetNotListed.Errorf("config.yaml does not list %.200q under targets.github", repo)
	}
	a, err := d.connect(r)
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
	if want.Repo, err = normalize(want.Repo); err != nil {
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

func (d *Driver) build(ctx context.Context, s *spec, want arguments, nonce string) (*git.Push, error) {
	if want.Checks != s.required() {
		return nil, attest.ArgumentsMismatch.Errorf("the action's checks are not the policy's, which are: %s", s.required())
	}
	a, number, err := d.open(want.Repo, fmt.Sprint(want.Pull))
	if err != nil {
		return nil, err
	}
	merge, err := a.describe(ctx, s, number, want.Merge)
	if err != nil {
		return nil, err
	}
	// The base repository has this ref for a fork's pull request too.
	from := git.Source{Ref: fmt.Sprintf("refs/pull/%d/head", number), Title: fmt.Sprintf("Merge pull request #%d from %s", number, merge.Head), Nonce: nonce}
	push, err := d.git.Build(ctx, merge, from)
	if err != nil {
		return nil, err
	}
	// Last, since a fetch can be slow, and nothing holds a check still until the push.
	if err := a.passed(ctx, s, push.HeadCommit); err != nil {
		push.Close()
		return nil, err
	}
	return push, nil
}

// Read implements [gateway.Reader].
func (d *Driver) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	a, number, err := d.open(q.Fields["repo"], q.Fields["pull"])
	if err != nil {
		return nil, err
	}
	reading, err := d.git.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	// GitHub marks a pull request as merged a moment after the push.
	_, pushed := reading.Fields["merged"]
	pr, err := a.pull(ctx, number, func(pr *gh.PullRequest) bool { return !pushed || pr.GetMerged() })
	if err != nil {
		return nil, err
	}
	reading.Fields["state"] = state(pr)
	reading.Raw = fmt.Appendf(reading.Raw, "%s\tpull/%d\n", state(pr), number)
	return reading, nil
}
