package kms_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
)

// A fake KMS answers as Vault's transit engine does, and has a key for every name.
type fake struct {
	mu     sync.Mutex
	faults map[string]fault
	calls  map[string]int
}

// A fault is called before a key signs. It reports whether it has answered.
type fault func(w http.ResponseWriter, r *http.Request, message []byte) bool

func newFake(t *testing.T) *fake {
	f := &fake{faults: map[string]fault{}, calls: map[string]int{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	t.Setenv("VAULT_ADDR", server.URL)
	return f
}

func keyFor(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	parts := strings.Split(r.URL.Path, "/") // of /v1/MOUNT/OPERATION/KEY
	reference := "vault://" + parts[2] + "/" + parts[4]
	f.mu.Lock()
	f.calls[parts[2]+" "+parts[3]]++
	fault := f.faults[reference]
	f.mu.Unlock()
	if r.Method == http.MethodGet {
		public := base64.StdEncoding.EncodeToString(keyFor(reference)[ed25519.SeedSize:])
		fmt.Fprintf(w, `{"data":{"type":"ed25519","keys":{"1":{"public_key":%q}}}}`, public)
		return
	}
	var request struct {
		Input []byte `json:"input"`
	}
	body, _ := io.ReadAll(r.Body)
	if json.Unmarshal(body, &request) == nil && (fault == nil || !fault(w, r, request.Input)) {
		sign(w, reference, request.Input)
	}
}

func sign(w io.Writer, name string, message []byte) {
	fmt.Fprintf(w, `{"data":{"signature":"vault:v1:%s"}}`, base64.StdEncoding.EncodeToString(ed25519.Sign(keyFor(name), message)))
}

func (f *fake) set(reference string, fault fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults[reference] = fault
}

// count returns how many calls of an operation a mount has had since it was last asked.
func (f *fake) count(mount, operation string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.calls, mount+" "+operation)
	return f.calls[mount+" "+operation]
}

func answering(status int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		w.WriteHeader(status)
		return true
	}
}

var down, denying = answering(http.StatusServiceUnavailable), answering(http.StatusForbidden)

func withAnotherKey(w http.ResponseWriter, _ *http.Request, message []byte) bool {
	sign(w, "another", message)
	return true
}

// only has a fault strike statements of one kind.
func only(kind format.Kind, f fault) fault {
	return func(w http.ResponseWriter, r *http.Request, message []byte) bool {
		return bytes.Contains(message, []byte(`"`+kind.Type()+`"`)) && f(w, r, message)
	}
}

// A stall keeps each caller waiting until it is ended, or the caller leaves.
type stall struct{ reached, ended chan struct{} }

func newStall() stall { return stall{make(chan struct{}, 100), make(chan struct{})} }

func (s stall) fault(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
	s.reached <- struct{}{}
	select {
	case <-s.ended:
	case <-r.Context().Done():
	}
	return false
}

// A shop has a tool "pay" that doctrine admits, and a target that counts its writes.
type shop struct {
	*clitest.Home
	writes atomic.Int64
}

const shopPolicy = `tools:
  - id: pay
    class: outward
    target:
      kind: http
      write: {url: "%[1]s/pay", json: {order: "${order}"}}
      read: {url: "%[1]s/pay/${order}", fields: {status: /status}}
    effect_key: [order]
    expect: {status: {literal: paid}}
gatedPermission:
  id: pay
  version: 1
  capabilities: [pay]
  gate:
    mode: doctrine-then-human
    doctrine:
      - {id: never, hard: true, verdict: refuse, when: fields.order == "never"}
      - {id: small, verdict: admit, when: fields.order != "large"}
`

var staff = []string{"agent", "issuer", "attestor", "gateway", "probe", "journal", "doctrine"}

// newShop makes one in which these keys are in a mount of the KMS.
func newShop(t *testing.T, mount string, names []string, args ...string) *shop {
	t.Helper()
	for _, name := range names {
		args = append(args, "--kms", name+"=vault://"+mount+"/"+name)
	}
	s := &shop{Home: clitest.Init(t, args...)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			s.writes.Add(1)
		}
		fmt.Fprint(w, `{"status":"paid"}`)
	}))
	t.Cleanup(server.Close)
	servicetest.Configure(t, s.Home, func(c *home.Config) { c.Targets.HTTP = []declared.Host{{URL: server.URL}} })
	s.Publish(fmt.Sprintf(shopPolicy, server.URL))
	return s
}

func (s *shop) propose(order string) string { return s.Must("propose", "pay", "--arg", "order="+order) }

func (s *shop) wrote(t *testing.T, want int64) {
	t.Helper()
	if got := s.writes.Load(); got != want {
		t.Fatalf("the target has had %d writes; want %d", got, want)
	}
}

// start runs a command in the background.
func (s *shop) start(args ...string) <-chan clitest.Result {
	done := make(chan clitest.Result, 1)
	go func() { done <- s.Run(args...) }()
	return done
}

func (s *shop) verifies(id string, parts ...string) {
	packet := s.Write("packet.jsonl", s.Must("export", id))
	s.Says(0, []string{"verify", packet, "--root", s.Root}, parts...)
}

func (s *shop) audits() {
	s.Must("export", "--dir", s.Path("export"))
	s.Must("audit", s.Path("export"), "--root", s.Root)
}
