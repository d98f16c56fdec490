package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A host shows its user links and progress.
type host struct {
	*sdk.ClientSession
	links, progress, completed chan string
}

// host connects a client whose user gives this answer to a link. With none, it cannot open links.
func (d *desk) host(era, answer string, args ...string) *host {
	h := &host{links: make(chan string, 100), progress: make(chan string, 100), completed: make(chan string, 100)}
	options := &sdk.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			h.links <- r.Params.URL
			return &sdk.ElicitResult{Action: answer}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { h.progress <- r.Params.Message },
		ElicitationCompleteHandler: func(_ context.Context, r *sdk.ElicitationCompleteNotificationRequest) {
			h.completed <- r.Params.ElicitationID
		},
	}
	if answer != "" {
		options.Capabilities = &sdk.ClientCapabilities{Elicitation: &sdk.ElicitationCapabilities{URL: &sdk.URLElicitationCapabilities{}}}
	}
	c := sdk.NewClient(&sdk.Implementation{Name: "host"}, options)
	h.ClientSession = testenv.Must(c.Connect(d.t.Context(), d.pipes(args...), &sdk.ClientSessionOptions{ProtocolVersion: era}))
	d.t.Cleanup(func() { h.Close() })
	return h
}

// put starts a call, and returns where its outcome will be.
func (h *host) put(ctx context.Context, key string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := h.CallTool(ctx, &sdk.CallToolParams{Meta: sdk.Meta{"progressToken": key}, Name: "put", Arguments: map[string]string{"key": key, "text": "x"}})
		if err != nil {
			result = failure(err.Error())
		}
		done <- outcomeOf(result)
	}()
	return done
}

// waitsOn returns the action that the next word of progress names.
func (h *host) waitsOn(t *testing.T) string {
	return strings.Fields(await(t, "progress", h.progress))[1]
}

func TestACallThatWaits(t *testing.T) {
	t.Parallel()
	d := newDesk(t, stateless)
	if h := d.host(stateless, "accept"); await(t, "the call", h.put(t.Context(), "early")).State != "waiting" || len(h.links) > 0 {
		t.Error("a link was offered where no inbox has been served")
	}
	inbox := strings.Replace(servicetest.Serve(t, d.Home, "authority").URL, "127.0.0.1", "localhost", 1) + "/inbox/actions/"
	page := func(o outcome) string { return inbox + strings.TrimPrefix(o.Action, "sha256:") }
	puts := 0
	for _, era := range []string{handshake, stateless} {
		// The user opens the link, and the one request sees the approval.
		h := d.host(era, "accept")
		done := h.put(t.Context(), "opened "+era)
		link, action := await(t, "the link", h.links), h.waitsOn(t)
		d.wantPuts(puts)
		d.approve(action)
		if got := await(t, "the call", done).want(t, "confirmed", "", "stored"); link != page(got) {
			t.Errorf("the link is %s, want %s", link, page(got))
		}
		if era == handshake && !strings.HasSuffix(link, await(t, "the notice", h.completed)) {
			t.Error("another elicitation was completed")
		}
		puts++

		// The user declines, and is not asked again.
		h = d.host(era, "decline")
		got := await(t, "the call", h.put(t.Context(), "declined "+era)).want(t, "waiting", attest.ApprovalMissing, inbox)
		if await(t, "the call", h.put(t.Context(), "declined "+era)).Action != got.Action || len(h.links) != 1 {
			t.Errorf("the user was offered %d links", len(h.links))
		}
	}

	h := d.host(stateless, "", "--wait", "1h")
	done := h.put(t.Context(), "refused")
	d.Must("refuse", h.waitsOn(t), "--as", "alice", "--yes", "--reason", "not now")
	if await(t, "the call", done).want(t, "refused", attest.ActionRefused, "not now"); len(h.links) > 0 {
		t.Error("a client that opens no links was offered one")
	}
	await(t, "the call", d.host(handshake, "accept", "--wait", "1ms").put(t.Context(), "late")).want(t, "waiting", attest.ApprovalMissing, "alice")
	d.wantPuts(puts)

	t.Run("TypeScript", func(t *testing.T) {
		node := testenv.Program(t, "node")
		if _, err := os.Stat("testdata/npm/node_modules/@modelcontextprotocol/client"); err != nil {
			testenv.Absent(t, "@modelcontextprotocol/client (npm ci in internal/agent/mcp/testdata/npm)")
		}
		for _, major := range []string{"1", "2"} {
			request := typescript(t, node, major, d.Command("mcp"))
			put := func() (outcome, []string) {
				var raw json.RawMessage
				var offered struct{ Links []string }
				result := new(sdk.CallToolResult)
				request(map[string]any{"name": "put", "arguments": map[string]string{"key": major, "text": "x"}}, &raw)
				if err := errors.Join(json.Unmarshal(raw, result), json.Unmarshal(raw, &offered)); err != nil {
					t.Fatal(err)
				}
				return outcomeOf(result), offered.Links
			}
			var listed struct{ Tools []any }
			if request(struct{}{}, &listed); len(listed.Tools) != 2 {
				t.Errorf("client %s lists %v", major, listed.Tools)
			}
			got, links := put()
			if !slices.Equal(links, []string{page(got.want(t, "waiting", attest.ApprovalMissing, "alice"))}) {
				t.Errorf("client %s was offered %q", major, links)
			}
			d.approve(got.Action)
			got, _ = put()
			got.want(t, "confirmed", "", "stored "+major)
			puts++
			d.wantPuts(puts)
		}
	})
}
