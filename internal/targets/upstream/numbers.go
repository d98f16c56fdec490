package upstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json" // the SDK's types are written for it
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK reads free-form JSON through 64-bit floats, which would turn one id
// into another. So such numbers cross it as marked strings: an exact connection
// marks them, and marshal turns them back.
var (
	mark     = rand.Text() // no server sees it, so no text of a server is taken for a number
	marked   = regexp.MustCompile(`"` + mark + `([^"]*)"`)
	freeForm = regexp.MustCompile(`^/structuredContent(/|$)|^/tools/\d+/(in|out)putSchema/|./_meta/`)
)

// marshal encodes what a server said, with each number as the server wrote it.
func marshal(v any) (jsontext.Value, error) {
	data, err := json.Marshal(v)
	return marked.ReplaceAll(data, []byte("$1")), err
}

// markNumbers marks those in the free-form parts of a result.
func markNumbers(result []byte) []byte {
	d := jsontext.NewDecoder(bytes.NewReader(result), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	for copied := 0; ; {
		t, err := d.ReadToken()
		if err != nil { // the end, or a fault that the SDK will report
			return append(out, result[copied:]...)
		}
		if t.Kind() == '0' && freeForm.MatchString(string(d.StackPointer())) {
			number, end := t.String(), int(d.InputOffset())
			out = append(out, result[copied:end-len(number)]...)
			out, copied = append(out, `"`+mark+number+`"`...), end
		}
	}
}

// An exact is a transport, and then its connection, whose results keep their numbers.
type exact struct {
	mcp.Connection
	transport mcp.Transport
	http      http.RoundTripper
	version   atomic.Value // of the protocol, once initialize has settled it
}

func exactly(t mcp.Transport) mcp.Transport {
	e := &exact{transport: t}
	if remote, ok := t.(*mcp.StreamableClientTransport); ok {
		e.http, remote.HTTPClient.Transport = remote.HTTPClient.Transport, e
	}
	return e
}

func (e *exact) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	e.Connection, err = e.transport.Connect(ctx)
	return e, err
}

func (e *exact) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := e.Connection.Read(ctx)
	if r, ok := message.(*jsonrpc.Response); ok && r.Result != nil {
		var handshake struct{ ProtocolVersion string }
		if e.version.Load() == nil && json.Unmarshal(r.Result, &handshake) == nil && handshake.ProtocolVersion != "" {
			e.version.Store(handshake.ProtocolVersion)
		}
		r.Result = markNumbers(r.Result)
	}
	return message, err
}

// RoundTrip names the version that initialize settled. The SDK does that only
// for a connection that nothing wraps.
func (e *exact) RoundTrip(r *http.Request) (*http.Response, error) {
	const header = "Mcp-Protocol-Version"
	if version, ok := e.version.Load().(string); ok && r.Header.Get(header) == "" {
		r = r.Clone(r.Context())
		r.Header.Set(header, version)
	}
	return e.http.RoundTrip(r)
}
