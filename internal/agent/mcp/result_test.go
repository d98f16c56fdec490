package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestResultsAreTypedAndKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	const (
		numbers = `[1234567890123456789,0.10000000000000000001,1.0,1e400,"7"]`
		limit   = `"maximum":9223372036854775807`
	)
	d := newDesk(t, handshake)
	schema := json.RawMessage(`{"type":"object","properties":{"id":{` + limit + `}}}`)
	d.notes.AddTool(&sdk.Tool{Name: "ids", InputSchema: schema, OutputSchema: schema}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{
			Content:           []sdk.Content{&sdk.TextContent{Text: r.Extra.Header.Get("Mcp-Protocol-Version"), Meta: sdk.Meta{"n": json.RawMessage(numbers)}}},
			StructuredContent: json.RawMessage(`{"ids":` + numbers + `}`), IsError: strings.Contains(string(r.Params.Arguments), "fail"),
		}, nil
	})
	d.policy = approved(d.Must("mcp", "draft", "notes", "--read", "ids"))
	d.republish("", "")
	stand(t, d.Home, "notes-read")
	pipes := d.pipes()
	defer pipes.Writer.Close()
	replies := bufio.NewReader(pipes.Reader)
	for _, c := range []struct{ method, params, twice, once string }{
		{"tools/list", ``, limit, `"ids"`},
		{"tools/call", `"name":"ids",`, numbers, handshake},
		{"tools/call", `"name":"ids","arguments":{"fail":true},`, numbers, `"isError":true`},
	} {
		fmt.Fprintf(pipes.Writer, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`+"\n",
			c.method, c.params, stateless)
		reply := testenv.Must(replies.ReadString('\n'))
		if strings.Count(reply, c.twice) != 2 || !strings.Contains(reply, c.once) || !strings.Contains(reply, `"resultType":"complete"`) {
			t.Errorf("%s %s got %s", c.method, c.params, reply)
		}
	}
}
