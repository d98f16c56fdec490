package github

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

const (
	tries       = 5                // at one read that is rate-limited or not ready
	longestWait = 10 * time.Second // for a rate limit; a longer one is the caller's to sit out
	maxPages    = 100
)

// An api reads one repository.
type api struct {
	*gh.Client
	owner, name string
	secrets     targets.Secrets
	sleep       func(context.Context, time.Duration) error
}

func (d *Driver) connect(r Repo) (*api, error) {
	token, err := r.Token.Read(d.home)
	if err != nil {
		return nil, err
	}
	client, err := targets.Client(targets.InHome(d.home, r.CA), time.Minute)
	if err != nil {
		return nil, err
	}
	options := []gh.ClientOptionsFunc{
		gh.WithHTTPClient(client), gh.WithURLs(&r.API, nil), gh.WithUserAgent("countersign"), gh.WithDisableRateLimitCheck(),
	}
	if token != "" {
		options = append(options, gh.WithAuthToken(token))
	}
	path := strings.Split(r.Repo, "/")
	a := &api{owner: path[3], name: path[4], secrets: targets.Secrets{token}, sleep: d.sleep}
	a.Client, err = gh.NewClient(options...)
	return a, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return attest.Unavailable.Errorf("no time is left to wait for GitHub")
	}
}

// get makes one read, and again if GitHub asks for a short wait.
func get[T any](ctx context.Context, a *api, what string, read func() (*T, *gh.Response, error)) (*T, *gh.Response, error) {
	for try := 1; ; try++ {
		value, resp, err := read()
		if err == nil && value != nil {
			return value, resp, nil
		} else if err == nil {
			err = errors.New("the reply is empty")
		}
		wait, limited := rateLimit(resp, err)
		switch {
		case resp != nil && resp.StatusCode == http.StatusNotFound:
			return nil, nil, attest.NotFound.Errorf("%s/%s has no %s, or the token cannot see it", a.owner, a.name, what)
		case !limited:
			return nil, nil, attest.Unavailable.Errorf("cannot read the %s: %s", what, a.secrets.Quote(err.Error()))
		case wait > longestWait || try == tries:
			return nil, nil, attest.Unavailable.Errorf("GitHub's rate limit is reached: try again in %v", wait.Round(time.Second))
		}
		if err := a.sleep(ctx, wait); err != nil {
			return nil, nil, err
		}
	}
}

// rateLimit says how long to wait. go-github knows a secondary limit only by a
// link that not every such reply has.
func rateLimit(resp *gh.Response, err error) (wait time.Duration, limited bool) {
	if resp == nil || resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if e, ok := errors.AsType[*gh.RateLimitError](err); ok {
		return max(time.Until(e.Rate.Reset.Time), time.Second), true
	}
	return time.Minute, resp.StatusCode == http.StatusTooManyRequests || strings.Contains(err.Error(), "rate limit")
}

// pages takes only the number from each link to the next page, so the token
// goes to no address that a reply names.
func pages[T any](ctx context.Context, a *api, what string, read func(gh.ListOptions) (*T, *gh.Response, error)) ([]*T, error) {
	var all []*T
	for next := 1; next != 0; {
		if len(all) == maxPages {
			return nil, attest.TooLarge.Errorf("the %s run to more than %d pages", what, maxPages)
		}
		page, resp, err := get(ctx, a, what, func() (*T, *gh.Response, error) { return read(gh.ListOptions{Page: next, PerPage: 100}) })
		if err != nil {
			return nil, err
		}
		all, next = append(all, page), resp.NextPage
	}
	return all, nil
}

// pull reads a pull request until it is settled, or a few seconds have passed.
func (a *api) pull(ctx context.Context, number int, settled func(*gh.PullRequest) bool) (*gh.PullRequest, error) {
	for try := 1; ; try++ {
		pr, _, err := get(ctx, a, "pull request "+strconv.Itoa(number), func() (*gh.PullRequest, *gh.Response, error) {
			return a.PullRequests.Get(ctx, a.owner, a.name, number)
		})
		if err != nil || settled(pr) || try == tries {
			return pr, err
		}
		if err := a.sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// tip reads a branch, since a pull request's base.sha is not reliably its tip.
func (a *api) tip(ctx context.Context, ref string) (string, error) {
	r, _, err := get(ctx, a, "ref "+ref, func() (*gh.Reference, *gh.Response, error) { return a.Git.GetRef(ctx, a.owner, a.name, ref) })
	return r.GetObject().GetSHA(), err
}
