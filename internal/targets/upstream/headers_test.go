package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// remote returns a server whose one tool, echo, has this schema and returns its request's headers.
func remote(schema string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "old"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(schema)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: r.Extra.Header}, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func TestMarkedArgumentsTravelAsHeaders(t *testing.T) {
	t.Parallel()
	const marked = `"region":{"type":"string","x-mcp-header":"Region"},"n":{"type":"integer","x-mcp-header":"N"},
		"in":{"type":"object","properties":{"dry":{"type":"boolean","x-mcp-header":"Dry"}}}`
	// The SDK's server checks the headers against the first schema. Its client finds no mark in the second.
	for _, properties := range []string{marked, marked + `,"note":{"type":["string","null"]},"any":true`} {
		server := httptest.NewServer(remote(`{"type":"object","properties":{` + properties + `}}`))
		t.Cleanup(server.Close)
		d := driver(t, Server{URL: server.URL})
		spec := fmt.Appendf(nil, `{"connector":"old","tool":"echo","pin":%q}`, testenv.Must(d.Catalog(t.Context(), "old")).Tools[0].Pin())
		tool := testenv.Must(Define(spec))
		tool.Target = format.Target{Kind: Kind, Spec: spec}
		for arguments, want := range map[string]string{
			`{"region":"eu west","n":-7,"in":{"dry":true},"note":"x"}`: "map[Mcp-Param-Dry:[true] Mcp-Param-N:[-7] Mcp-Param-Region:[eu west]]",
			`{"region":"a\r\nX: y"}`:                                   "map[Mcp-Param-Region:[=?base64?YQ0KWDogeQ==?=]]",
			`{"region":"é"}`:                                           "map[Mcp-Param-Region:[=?base64?w6k=?=]]",
			`{"region":" a"}`:                                          "map[Mcp-Param-Region:[=?base64?IGE=?=]]",
			`{"region":"=?base64?YQ?="}`:                               "map[Mcp-Param-Region:[=?base64?PT9iYXNlNjQ/WVE/PQ==?=]]",
			`{"region":null,"in":{}}`:                                  "map[]",
		} {
			a := targettest.MustPropose(t, d, tool, testenv.Must(decoded(arguments)))
			var reply struct{ StructuredContent http.Header }
			_ = json.Unmarshal(a.Send(a.Prepare(), gateway.Acknowledged).Reply, &reply)
			got := reply.StructuredContent
			if maps.DeleteFunc(got, func(name string, _ []string) bool { return !strings.HasPrefix(name, paramPrefix) }); fmt.Sprint(got) != want {
				t.Errorf("%s: got %v, want %s", arguments, got, want)
			}
		}
		_, err := targettest.Propose(t, d, tool, map[string]any{"region": []string{"eu"}})
		targettest.WantReason(t, err, attest.BadInput)
	}
}

func decoded(text string) (v map[string]any, _ error) {
	err := json.Unmarshal([]byte(text), &v)
	return v, err
}

func TestWhatCannotBeAHeaderIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, arguments string }{{"A", `{"a":1.5}`}, {"A", `{"a":9007199254740993}`}, {"A", `{"a":{}}`}, {"A: b", `{"a":1}`}, {"b", `{"a":1,"b":2}`}} {
		tool := Entry{Definition: fmt.Appendf(nil, `{"inputSchema":{"properties":{"a":{"x-mcp-header":%q},"b":{"x-mcp-header":"B"}}}}`, c.name)}
		if headers, err := paramHeaders(tool, []byte(c.arguments)); err == nil {
			t.Errorf("%v gives %v", c, headers)
		}
	}
}
