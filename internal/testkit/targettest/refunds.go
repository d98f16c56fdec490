package targettest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// The bearer tokens of the servers that tests start. A test can look for them
// wherever no credential should be.
const (
	WriteToken = "CANARY-write-token"
	ReadToken  = "CANARY-read-token"
)

// A Fault is a way for [Refunds] to answer a write.
type Fault int

// The faults.
const (
	NoFault        Fault = iota
	Lie                  // answers 200 and does nothing
	Refuse               // answers 422 and does nothing
	FailBefore           // answers 500 and does nothing
	FailAfter            // writes, then answers 500
	Hang                 // writes, then says nothing until the client leaves
	DropReply            // writes, then closes the connection
	DropRequest          // closes the connection and does nothing
	RedirectWrites       // writes, then answers 307 with its own address
)

// Refunds is the payment service that examples/refund is written for. Unlike a
// real one it never deduplicates, so that a second write shows.
//
//	POST /v1/refunds      takes a JSON object, WriteToken and an Idempotency-Key
//	GET  /v1/refunds/KEY  takes either token, and gives it back with a status
type Refunds struct {
	URL string // with no path

	mu      sync.Mutex
	fault   func(key string) Fault
	writes  map[string]int
	refunds map[string]map[string]any
}

// NewRefunds starts the service on loopback, until the test ends.
func NewRefunds(t testing.TB) *Refunds {
	s := &Refunds{writes: map[string]int{}, refunds: map[string]map[string]any{}}
	s.SetFault(NoFault)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/refunds", s.write)
	mux.HandleFunc("GET /v1/refunds/{key}", s.read)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// SetFault decides how every later write is answered.
func (s *Refunds) SetFault(f Fault) { s.OnWrite(func(string) Fault { return f }) }

// OnWrite has f decide, as each write arrives. It may block, or kill the sender.
func (s *Refunds) OnWrite(f func(key string) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

// Writes returns how many write requests came with each idempotency key,
// whatever became of them.
func (s *Refunds) Writes() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.writes)
}

// Refund returns what was stored under a key, or nil.
func (s *Refunds) Refund(key string) map[string]any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refunds[key]
}

func (s *Refunds) write(w http.ResponseWriter, r *http.Request) {
	key, refund := r.Header.Get("Idempotency-Key"), map[string]any{}
	if r.Header.Get("Authorization") != "Bearer "+WriteToken {
		http.Error(w, "no write for "+r.Header.Get("Authorization"), http.StatusForbidden)
		return
	}
	if body, _ := io.ReadAll(r.Body); key == "" || json.Unmarshal(body, &refund) != nil {
		http.Error(w, "want a JSON object and an Idempotency-Key", http.StatusBadRequest)
		return
	}
	refund["id"], refund["status"] = key, "succeeded"
	s.mu.Lock()
	s.writes[key]++
	decide := s.fault
	s.mu.Unlock()
	fault := decide(key)
	if fault != Lie && fault != Refuse && fault != FailBefore && fault != DropRequest {
		s.mu.Lock()
		s.refunds[key] = refund
		s.mu.Unlock()
	}
	switch fault {
	case Refuse:
		http.Error(w, "refused", http.StatusUnprocessableEntity)
	case FailBefore, FailAfter:
		http.Error(w, "failed", http.StatusInternalServerError)
	case Hang:
		<-r.Context().Done()
	case DropReply, DropRequest:
		panic(http.ErrAbortHandler)
	case RedirectWrites:
		http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
	default:
		_ = json.NewEncoder(w).Encode(refund)
	}
}

func (s *Refunds) read(w http.ResponseWriter, r *http.Request) {
	auth, refund := r.Header.Get("Authorization"), s.Refund(r.PathValue("key"))
	switch {
	case auth != "Bearer "+ReadToken && auth != "Bearer "+WriteToken:
		http.Error(w, "who are you?", http.StatusUnauthorized)
	case refund == nil:
		http.NotFound(w, r)
	default:
		_ = json.NewEncoder(w).Encode(refund)
	}
}
