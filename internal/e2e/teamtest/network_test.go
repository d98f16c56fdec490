//go:build unix

package teamtest

import (
	"bytes"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A network is the loopback proxies between a test's processes. It names each
// request that passes, and springs at most one trap.
type network struct {
	t *testing.T
	// tap sees each HTTP exchange, with a nil reply before it is forwarded.
	tap func(name string, r *http.Request, reply []byte)

	mu   sync.Mutex
	trap *trap
}

// A trap strikes at a request, before or after it takes effect.
type trap struct {
	path  []string // requests to see in turn; the last is the one
	after bool
	// strike reports whether the request or its reply is lost.
	strike func() (lost bool)
	done   chan struct{}
}

func newNetwork(t *testing.T) *network {
	return &network{t: t, tap: func(string, *http.Request, []byte) {}}
}

// during runs fn with a trap set, and reports whether it sprang.
func (n *network) during(t trap, fn func()) bool {
	t.done = make(chan struct{})
	n.mu.Lock()
	n.trap = &t
	n.mu.Unlock()
	fn()
	n.mu.Lock()
	sprang := n.trap == nil
	n.trap = nil
	n.mu.Unlock()
	if sprang {
		<-t.done
	}
	return sprang
}

// pass forwards a request, and reports whether its reply may go back.
func (n *network) pass(name string, forward func() bool) bool {
	n.mu.Lock()
	t := n.trap
	if t != nil && t.path[0] == name {
		t.path = t.path[1:]
	}
	if t == nil || len(t.path) > 0 {
		n.mu.Unlock()
		return forward()
	}
	n.trap = nil
	n.mu.Unlock()
	defer close(t.done)
	if !t.after {
		return !t.strike() && forward()
	}
	answered := forward()
	return !t.strike() && answered
}

// A proxy forwards to one place, or to none while that is down.
type proxy struct {
	URL string
	to  atomic.Value
}

func (p *proxy) point(to string) { p.to.Store(to) }

// http returns a proxy that names a request by the prefix and the end of its
// path, or "read" for a GET. A request goes on even if its sender has died.
func (n *network) http(prefix, to string) *proxy {
	p, transport := new(proxy), &http.Transport{DisableKeepAlives: true}
	p.point(to)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		name := prefix + path.Base(r.URL.Path)
		if r.Method == http.MethodGet {
			name = "read"
		}
		var status int
		var reply []byte
		n.tap(name, r, nil)
		if err != nil || !n.pass(name, func() bool {
			to := p.to.Load().(string)
			if to == "" {
				return false
			}
			request := testenv.Must(http.NewRequestWithContext(n.t.Context(), r.Method, to+r.URL.Path, bytes.NewReader(body)))
			maps.Copy(request.Header, r.Header)
			response, err := transport.RoundTrip(request)
			if err != nil {
				return false
			}
			defer response.Body.Close()
			reply, err = io.ReadAll(response.Body)
			if status = response.StatusCode; err == nil && status == http.StatusOK {
				n.tap(name, r, reply)
			}
			return err == nil
		}) {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(reply)
	}))
	n.t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// postgres returns a proxy, whose URL is only a host and port. It knows one
// request by name, "commit".
func (n *network) postgres(to string) *proxy {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	n.t.Cleanup(func() { l.Close() })
	p := &proxy{URL: l.Addr().String()}
	p.point(to)
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go n.relay(client, p.to.Load().(string))
		}
	}()
	return p
}

// commit is the message of PostgreSQL's simple query protocol.
var commit = []byte("Q\x00\x00\x00\x0bCOMMIT\x00")

func (n *network) relay(client net.Conn, to string) {
	defer client.Close()
	if to == "" {
		return
	}
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	var committing atomic.Bool
	held := make(chan []byte, 1) // the reply to a commit
	go func() {
		defer client.Close()
		defer close(held)
		each(server, func(data []byte) bool {
			if committing.Swap(false) {
				held <- bytes.Clone(data)
				return true
			}
			return send(client, data)
		})
	}()
	each(client, func(data []byte) bool {
		if !bytes.Equal(data, commit) {
			return send(server, data)
		}
		var reply []byte
		return n.pass("commit", func() bool {
			committing.Store(true)
			if send(server, data) {
				reply = <-held
			}
			return reply != nil
		}) && send(client, reply)
	})
}

func each(from net.Conn, fn func([]byte) bool) {
	for buffer := make([]byte, 1<<16); ; {
		if n, err := from.Read(buffer); err != nil || !fn(buffer[:n]) {
			return
		}
	}
}

func send(to net.Conn, data []byte) bool {
	_, err := to.Write(data)
	return err == nil
}
