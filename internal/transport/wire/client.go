package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/secure"
)

// A Client calls one service. It is safe for concurrent use.
type Client struct {
	URL       string
	Root      attest.ID
	Principal string // of the gateway or the probe that is called
	// Keys are tried in turn until the service lets one in.
	Keys []attest.Signer
	HTTP *http.Client     // by default, http.DefaultClient
	Now  func() time.Time // by default, time.Now

	accepted atomic.Int64 // the index of the key that last was
}

// CheckURL checks that a service's replies could not be read or forged on the
// way: the URL is https, or does not leave this machine.
func CheckURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsAny(text, "?#"):
		return attest.BadInput.Errorf("a service's URL looks like https://HOST:PORT, with no user or query")
	case u.Scheme == "http" && !secure.Loopback(u.Hostname()):
		return attest.BadInput.Errorf("%.200s is neither https nor on this machine, so its replies could be read or forged: use https", text)
	}
	return nil
}

// Call sends a request, and returns the reply or the service's refusal. If
// neither comes the error is [attest.Unavailable], and the request may or may
// not have taken effect.
func Call[Out any](ctx context.Context, c *Client, route *Route, in any) (*Out, error) {
	reply, err := c.call(ctx, route, in)
	if err != nil {
		return nil, err
	}
	out := new(Out)
	if err := Decode(reply, out); err != nil {
		return nil, c.unavailable(route, errors.New("its reply is not one of Countersign's"))
	}
	return out, nil
}

// Send is [Call] for a route whose reply is empty.
func Send(ctx context.Context, c *Client, route *Route, in any) error {
	_, err := Call[Empty](ctx, c, route, in)
	return err
}

// List is [Call] for a route whose reply is a list.
func List[T any](ctx context.Context, c *Client, route *Route, in any) ([]T, error) {
	list, err := Call[[]T](ctx, c, route, in)
	if err != nil {
		return nil, err
	}
	return *list, nil
}

func (c *Client) call(ctx context.Context, route *Route, in any) ([]byte, error) {
	if err := CheckURL(c.URL); err != nil {
		return nil, err
	}
	body, err := Encode(in)
	if err != nil {
		return nil, err
	}
	if len(body) > route.Limit {
		return nil, format.OverLimit("the request", route.Limit, "bytes")
	}
	if route.Public {
		reply, _, err := c.post(ctx, route, body, "")
		return reply, err
	}
	var refusal error
	start := int(c.accepted.Load())
	for i := range c.Keys {
		i = (start + i) % len(c.Keys)
		header, err := Authorization(c.claims(route, body), c.Keys[i])
		if err != nil {
			refusal = cmp.Or(refusal, err)
			continue
		}
		// These two are given before a request has had any effect.
		reply, status, err := c.post(ctx, route, body, header)
		if status != http.StatusUnauthorized && status != http.StatusForbidden {
			c.accepted.Store(int64(i))
			return reply, err
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, cmp.Or(refusal, attest.BadInput.Errorf("there is no key here with which to call the %s: see `countersign join`", route.Service))
}

func (c *Client) claims(route *Route, body []byte) Claims {
	now := time.Now
	if c.Now != nil {
		now = c.Now
	}
	return Claims{
		Root: c.Root, Audience: Audience(route.Service, c.Principal), Route: route.Pattern(),
		Body: format.Sum(body), Time: format.At(now()), Nonce: format.Nonce(),
	}
}

func (c *Client) post(ctx context.Context, route *Route, body []byte, authorization string) (reply []byte, status int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, route.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(c.URL, "/")+route.Path(), bytes.NewReader(body))
	if err != nil {
		return nil, 0, err
	}
	if request.Header.Set("Content-Type", "application/json"); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	if route.Once {
		request.GetBody = nil // without it, net/http cannot send the body again
	}
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return nil, 0, c.unavailable(route, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	if response.ContentLength > format.MaxPacket {
		return nil, 0, errLargeReply(route)
	}
	reply, err = io.ReadAll(io.LimitReader(response.Body, format.MaxPacket+1))
	if err != nil {
		return nil, 0, c.unavailable(route, err)
	}
	if len(reply) > format.MaxPacket {
		return nil, 0, errLargeReply(route)
	}
	if response.StatusCode == http.StatusOK {
		return reply, response.StatusCode, nil
	}
	if refusal := new(attest.Error); Decode(reply, refusal) == nil && refusal.Reason != "" {
		return nil, response.StatusCode, refusal
	}
	return nil, 0, c.unavailable(route, errors.New("something else answered "+response.Status))
}

func errLargeReply(route *Route) error {
	return format.OverLimit("the "+route.Service+" answered "+route.Name+", but its reply", format.MaxPacket, "bytes")
}

func (c *Client) unavailable(route *Route, err error) error {
	return attest.Unavailable.Errorf("the %s at %s cannot be reached: %v", route.Service, c.URL, err)
}
