package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
)

type refunds string // the one URL that this gateway writes to

func (url refunds) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	if call.Tool != "payments.refund" {
		return nil, attest.TargetNotListed.Errorf("this gateway only refunds")
	}
	// net/http cannot rewind this body, and so cannot send it twice.
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), io.NopCloser(bytes.NewReader(call.Arguments)))
	if err == nil {
		r.Header = http.Header{"Authorization": {"Bearer " + os.Getenv("PAYMENTS_TOKEN")}, "Idempotency-Key": {call.EffectKey}}
	}
	return refund{r}, err
}

type refund struct{ *http.Request }

func (refund) Close() {}

func (r refund) Send(context.Context) gateway.Result {
	reply, err := http.DefaultTransport.RoundTrip(r.Request) // which follows no redirect
	if err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK {
		return gateway.Result{Dispatch: gateway.Acknowledged}
	}
	return gateway.Result{Dispatch: gateway.DispatchUnknown} // the probe will tell
}

func run(ctx context.Context, authority string, root attest.ID, key attest.Signer, memory string, target refunds, action attest.ID) error {
	dial := gateway.Dialer{Root: root, Key: key}
	g, err := gateway.New(gateway.Config{
		Root: root, Key: key, Memory: memory, Separation: "process",
		Authority: dial.Authority(authority), Prober: dial.Prober(authority), Target: target,
	})
	if err != nil {
		return err
	}
	report, err := g.Run(ctx, action)
	if err != nil {
		return err
	}
	return report.Err()
}
