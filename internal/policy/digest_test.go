package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
)

func TestNothingIsKeyedOrMatchedOnASaltedDigest(t *testing.T) {
	text := `tools: [{id: put, class: outward, effect_key: [path], fields: {path: {}}, target: {kind: mcp, connector: s, tool: put, pin: "` + string(format.Sum(nil)) + `", digests: [text]}}]
connectors: [{id: s, status: approved}]
gatedPermission: {id: put, version: 1, capabilities: [put], subject: {path: a}}
`
	compile(t, parse(text))
	for old, changed := range map[string]string{"[path]": "[text_sha256]", "{path: a}": "{text_sha256: a}"} {
		if found := parse(edit(t, text, old, changed)).Check(nil); failedCodes(found) == "" || !strings.Contains(fmt.Sprint(found), "salted") {
			t.Errorf("%s: %v", changed, found)
		}
	}
}
