package upstream

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
)

// A link keeps one session with a server, which may hold state between calls.
type link struct {
	Server
	driver  *Driver
	folders targets.Folders

	mu      sync.Mutex
	current *session
}

// A session is one connection, with the credentials that it was made with.
type session struct {
	*mcp.ClientSession
	link    *link
	stderr  tail
	stray   atomic.Pointer[string] // the last line of its standard output that was logged as no message
	process *launch.Process        // nil unless the server was launched

	mu    sync.Mutex
	known targets.Secrets
}

// secrets returns the credentials that the server might repeat. A request may
// bring a new one, so ask once its reply is in.
func (s *session) secrets() targets.Secrets {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

// learn adds credentials. Those of long ago have expired, and are let go.
func (s *session) learn(secrets targets.Secrets) {
	const most = 32
	s.mu.Lock()
	defer s.mu.Unlock()
	older := slices.DeleteFunc(slices.Clone(s.known), func(old string) bool { return slices.Contains(secrets, old) })
	s.known = append(older[max(0, len(older)-most):], secrets...)
}

// end waits for the session's calls, and stops its server.
func (s *session) end() {
	if s.ClientSession != nil {
		_ = s.Close() // how a server ends changes no outcome
	}
	if s.process != nil {
		s.process.Close()
	}
}

// renew drops a session whose server was denied a file that a new start would
// let it read, and reports whether it did.
func (s *session) renew(message string) bool {
	if s.process == nil || !mentions(strings.ToLower(message), []string{"permission denied", "eacces"}) || !s.process.Outdated() {
		return false
	}
	s.link.drop(s)
	return true
}

// open returns the session, and makes one if there is none.
func (l *link) open(ctx context.Context) (_ *session, fresh bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		return l.current, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := l.connect(ctx, "")
	if attest.ReasonOf(err) == attest.Unavailable && ctx.Err() == nil {
		// Some older servers exit on any first request but initialize.
		s, err = l.connect(ctx, lastHandshake)
	}
	l.current = s
	return s, true, err
}

// connect speaks a version of the protocol, or by default the newest that the server does.
func (l *link) connect(ctx context.Context, version string) (*session, error) {
	s, dial := &session{link: l}, l.launch
	if l.URL != "" {
		dial = l.address
	}
	transport, err := dial(s)
	if err != nil {
		return nil, err
	}
	if s.ClientSession, err = newClient().Connect(ctx, exactly(transport), &mcp.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		s.end()
		return nil, s.unreachable(err)
	}
	return s, nil
}

// newClient offers a server nothing: no roots, no sampling and no way to ask
// the user, none of which a decision would cover.
func newClient() *mcp.Client {
	c := mcp.NewClient(&mcp.Implementation{Name: "countersign", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // or one call would be sent several times
	})
	c.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "server/discover" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, discoverTimeout)
				defer cancel()
			}
			result, err := next(ctx, method, req)
			// A pin is checked against what the server says now, however long it would have us remember.
			switch r := result.(type) {
			case *mcp.ListToolsResult:
				r.TTLMs = 0
			case *mcp.ListPromptsResult:
				r.TTLMs = 0
			case *mcp.ReadResourceResult:
				r.TTLMs = 0
			}
			return result, err
		}
	})
	return c
}

// look runs something that only reads. If an old session fails it, the server
// has restarted or its credential has changed, so it tries a new one.
func (l *link) look(ctx context.Context, read func(context.Context, *session) error) (*session, error) {
	ctx = harmless(ctx)
	for again := false; ; again = true {
		s, fresh, err := l.open(ctx)
		if err != nil {
			return nil, err
		}
		limited, cancel := context.WithTimeout(ctx, listTimeout)
		err = read(limited, s)
		busy := limited.Err() != nil // perhaps with a write, which must not be cut off
		cancel()
		if err == nil {
			return s, nil
		}
		if !busy {
			l.drop(s)
		}
		if busy || fresh || again {
			return nil, s.unreachable(err)
		}
	}
}

// drop ends a session once its calls are answered.
func (l *link) drop(s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == s {
		l.current = nil
		go s.end()
	}
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		l.current.end()
		l.current = nil
	}
}

func (s *session) unreachable(err error) error {
	why := s.secrets().Quote(err.Error() + " " + s.stderr.String())
	if line := s.stray.Load(); line != nil {
		why += " (its standard output had a line that is no message: " + *line + ")"
	}
	return attest.Unavailable.Errorf("cannot reach the MCP server %s: %s", s.link.Name, why)
}

// A tail keeps the last lines that a server wrote to its standard error, which
// usually say why it stopped.
type tail struct {
	mu   sync.Mutex
	text string
}

func (t *tail) Write(p []byte) (int, error) {
	const most = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text += string(p); len(t.text) > most {
		// At a line's end, so that no half of a credential escapes redaction.
		_, t.text, _ = strings.Cut(t.text[len(t.text)-most:], "\n")
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text
}
