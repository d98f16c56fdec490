package wire_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/transport/wire"
)

func client(url string) *wire.Client {
	return &wire.Client{URL: url, Root: format.Sum(nil), Keys: []attest.Signer{keytest.New(format.SchemeEd25519, "one"), keytest.New(format.SchemeEd25519, "two")}}
}

// A wall is a transport that goes nowhere, and keeps what it was given.
type wall struct{ got *http.Request }

func (w *wall) RoundTrip(r *http.Request) (*http.Response, error) {
	w.got = r
	return nil, errors.New("no way through")
}

func TestAReplyThatIsTooLargeSaysSo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(format.MaxPacket+1))
	}))
	defer server.Close()
	if err := wire.Send(t.Context(), client(server.URL), wire.Pending, wire.Empty{}); attest.ReasonOf(err) != attest.TooLarge {
		t.Fatal(err)
	}
}

func TestOnlyHTTPSLeavesTheMachine(t *testing.T) {
	for url, sent := range map[string]bool{
		"https://authority.example/under/a/path": true, "http://127.0.0.1:1": true, "http://[::1]:1": true, "http://localhost:1": true,
		"http://authority.example": false, "http://127.0.0.1.example": false, "http://localhost@authority.example": false,
		"https://user:password@authority.example": false, "authority.example:7420": false, "ftp://localhost": false, "": false,
	} {
		w, c := new(wall), client(url)
		c.HTTP = &http.Client{Transport: w}
		if err := wire.Send(t.Context(), c, wire.Claim, wire.Empty{}); err == nil || (w.got != nil) != sent {
			t.Errorf("%q: sent is %v: %v", url, w.got != nil, err)
		}
		if sent && w.got.GetBody != nil {
			t.Error("the transport could send a claim again")
		}
	}
}

func TestAnythingButAnAnswerIsUnavailableAndIsNotRetried(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"dropped":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a proxy":  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad gateway", http.StatusBadGateway) },
		"a portal": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"a null":   func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[null]") },
		"redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusSeeOther) },
		"silent": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		var calls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			answer(w, r)
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, err := wire.List[*wire.Action](ctx, client(server.URL), wire.Claim, wire.Empty{})
		if attest.ExitCode(err) != 6 || calls.Load() > 1 {
			t.Errorf("%s: %d calls: %v", name, calls.Load(), err)
		}
		cancel()
		server.Close()
	}
}
