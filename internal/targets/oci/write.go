package oci

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
)

// A write puts a manifest, as the registry already has it, under a tag.
type write struct {
	spec
	promotion
	repo     *repository
	manifest *manifest
	turn     *flock.Flock
}

// Prepare implements [gateway.Target].
func (d *driver) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	s, p, r, err := d.begin(call.Spec, call.Arguments)
	if err != nil {
		return nil, err
	}
	w := &write{spec: s, promotion: p, repo: r}
	ctx = w.pushing(ctx)
	var content string
	if w.manifest, content, err = r.image(ctx, p); err != nil {
		return nil, err
	}
	if content != p.Content {
		return nil, attest.ArgumentsMismatch.Errorf("the action calls the image %.200q, and it is %.200q", p.Content, content)
	}
	if w.turn, err = d.takeTurn(ctx, p); err != nil {
		return nil, err
	}
	if err := w.ready(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// takeTurn waits until no other process with this cache is writing or observing the tag.
func (d *driver) takeTurn(ctx context.Context, p promotion) (*flock.Flock, error) {
	dir := filepath.Join(d.folders.Cache, "tags")
	lock := flock.New(filepath.Join(dir, format.SumStrings([]string{p.Image, p.Tag}).Hex()))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, attest.Unavailable.Errorf("cannot take a turn at %s in the cache: %v", p.tagged(), err)
	}
	return lock, nil
}

// pushing makes the token that a read obtains one that can also write.
func (w *write) pushing(ctx context.Context) context.Context {
	return auth.AppendRepositoryScope(ctx, w.repo.Reference, auth.ActionPull, auth.ActionPush)
}

// ready logs in, since the write gets no second try after a challenge, and
// checks that the tag is where the approvers were told.
func (w *write) ready(ctx context.Context) error {
	if w.repo.transport.authorization() == "" { // anyone may read, so no read will be challenged
		if err := w.repo.ping(ctx); err != nil {
			return err
		}
	}
	now, err := w.repo.replaced(ctx, w.spec, w.promotion)
	if err == nil && now != w.Replaces {
		return TagMoved.Errorf("%s points at %s, and the action replaces %.100s: propose it again", w.tagged(), now, w.Replaces)
	}
	return err
}

// request is made by hand, because oras would send it again after a challenge,
// and would write a second tag if the manifest has a subject.
func (w *write) request(ctx context.Context) (*http.Request, error) {
	r := w.repo
	address := r.transport.registry + "/v2/" + r.Reference.Repository + "/manifests/" + w.Tag
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, address, bytes.NewReader(w.manifest.data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", w.manifest.MediaType)
	if authorization := r.transport.authorization(); authorization != "" {
		req.Header.Set("Authorization", authorization)
	} else if r.login.Username != "" {
		req.SetBasicAuth(r.login.Username, r.login.Password)
	}
	return req, nil
}

// refusals are the statuses with which a registry turns a manifest away.
var refusals = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusTooManyRequests,
}

// Send looks at the tag once more, since the claim took time.
func (w *write) Send(ctx context.Context) gateway.Result {
	if err := w.ready(w.pushing(ctx)); err != nil {
		return notSent(err)
	}
	var connected atomic.Bool
	req, err := w.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	if err != nil {
		return notSent(err)
	}
	resp, err := w.repo.http.Do(req)
	if err != nil && !connected.Load() {
		return notSent(w.repo.fault(err))
	} else if err != nil {
		return gateway.Result{Dispatch: gateway.DispatchUnknown, Message: w.repo.fault(err).Error()}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, format.MaxObserved)) // the status is the answer
	result := gateway.Result{Dispatch: gateway.DispatchUnknown, Message: req.URL.Host + " answered " + w.repo.transport.quote(resp.Status+" "+string(body))}
	if resp.StatusCode/100 == 2 {
		result.Dispatch = gateway.Acknowledged
	} else if slices.Contains(refusals, resp.StatusCode) {
		result.Dispatch, result.Reason = gateway.Rejected, attest.TargetRefused
	}
	return result
}

func notSent(err error) gateway.Result {
	return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.ReasonOf(err), Message: err.Error()}
}

// Close gives up the turn.
func (w *write) Close() { _ = w.turn.Close() }
