package mux

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestASchemaNamesEveryArgumentThatACallNeeds(t *testing.T) {
	t.Parallel()
	const text = `{"type":"string"}`
	for _, c := range []struct{ kind, spec, own, want string }{
		{"http", `{"write":{"method":"POST","url":"https://example.com/${order}","json":{"a":"${/note}","b":"${/to/0/name}"}}}`, `null`,
			`{"properties":{"note":` + text + `,"order":` + text + `,"to":{"items":{"properties":{"name":` + text + `},"required":["name"],"type":"object"},"type":"array"}},"required":["note","order","to"],"type":"object"}`},
		{"command", `{"write":{"argv":["publish","--file=${artifact_file}"]}}`, `null`,
			`{"properties":{"artifact":{"description":"` + hints["/artifact"] + `","type":"string"},"artifact_file":{"description":"` + hints["/artifact_file"] + `","type":"string"}},"required":["artifact","artifact_file"],"type":"object"}`},
		{"mcp", `{"connector":"c","tool":"t","pin":"` + string(format.Sum(nil)) + `","digests":["body","title"]}`, `{"type":"object","properties":{"body":{"maxLength":9}},"required":["body"]}`,
			`{"properties":{"body":{"maxLength":9},"title":{}},"required":["body","title"],"type":"object"}`},
	} {
		var own map[string]any
		if err := json.Unmarshal([]byte(c.own), &own); err != nil {
			t.Fatal(err)
		}
		schema := Schema(testenv.Must(Kinds().Define(c.kind, []byte(c.spec))), own)
		if got := testenv.Must(json.Marshal(schema, json.Deterministic(true))); string(got) != c.want {
			t.Errorf("%s: got %s\nwant %s", c.kind, got, c.want)
		}
	}
}
