package forge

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

// An api is one repository's REST API, with one credential. Gitea's follows
// GitHub's in its paths, tokens and errors, so one client serves both.
type api struct {
	*gh.Client
	owner, name string
	secrets     targets.Secrets
	sleep       func(context.Context, time.Duration) error
}

func (d *Driver) connect(r Repo, token string) (*api, error) {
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
	a := &api{secrets: targets.Secrets{token}, sleep: d.sleep}
	_, a.owner, a.name = split(r.Repo)
	a.Client, err = gh.NewClient(options...)
	return a, err
}

// call makes one request to a path below the repository's.
func (a *api) call(ctx context.Context, method, path string, body, reply any) (*gh.Response, error) {
	req, err := a.NewRequest(ctx, method, "repos/"+a.owner+"/"+a.name+"/"+path, body)
	if err != nil {
		return nil, err
	}
	return a.Do(req, reply)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return attest.Unavailable.Errorf("no time is left to wait for the forge")
	}
}

// get makes a request that can be repeated, and again if the forge asks for a short wait.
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
			return nil, nil, attest.Unavailable.Errorf("the forge's rate limit is reached: try again in %v", wait.Round(time.Second))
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

func tooManyPages(what string) error {
	return attest.TooLarge.Errorf("the %s run to more than %d pages", what, maxPages)
}

// pages takes only the number from each link to the next page, so the token
// goes to no address that a reply names.
func pages[T any](ctx context.Context, a *api, what string, read func(gh.ListOptions) (*T, *gh.Response, error)) ([]*T, error) {
	var all []*T
	for next := 1; next != 0; {
		if len(all) == maxPages {
			return nil, tooManyPages(what)
		}
		page, resp, err := get(ctx, a, what, func() (*T, *gh.Response, error) { return read(gh.ListOptions{Page: next, PerPage: 100}) })
		if err != nil {
			return nil, err
		}
		all, next = append(all, page), resp.NextPage
	}
	return all, nil
}
