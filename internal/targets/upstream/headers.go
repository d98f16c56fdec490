package upstream

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/countersign/countersign/attest"
)

// A tool's schema may mark an argument with x-mcp-header, so that a proxy can
// route by it. The SDK would take the marks from a cache that any other list
// empties, and it drops them all if one property has several types. So they are
// taken here, from the definition whose pin was checked.
const paramPrefix = "Mcp-Param-"

var (
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	notPlain   = regexp.MustCompile(`[^ -~]|^ | $|^=\?base64\?.*\?=$`)
)

// paramHeaders returns the headers that mirror a call's arguments.
func paramHeaders(tool Entry, arguments []byte) (http.Header, error) {
	var definition struct{ InputSchema json.RawMessage }
	if err := json.Unmarshal(tool.Definition, &definition); err != nil {
		return nil, err
	}
	headers := http.Header{}
	return headers, addParams(headers, definition.InputSchema, arguments)
}

// addParams adds those of an object's members, at any depth.
func addParams(headers http.Header, schema, object json.RawMessage) error {
	given := members(object)
	for argument, property := range members(members(schema)["properties"]) {
		value := given[argument]
		if value == nil || string(value) == "null" {
			continue
		}
		var name string
		if json.Unmarshal(members(property)["x-mcp-header"], &name) != nil {
			if err := addParams(headers, property, value); err != nil {
				return err
			}
			continue
		}
		if !headerName.MatchString(name) || headers.Values(paramPrefix+name) != nil {
			return attest.BadInput.Errorf("the server's schema gives the argument %.60q an x-mcp-header that is no header's name, or is another argument's too", argument)
		}
		text, ok := headerText(value)
		if !ok {
			return attest.BadInput.Errorf("the argument %.60q also travels as a header, so it must be text, true, false or a whole number below 2^53", argument)
		}
		headers.Set(paramPrefix+name, text)
	}
	return nil
}

// members returns those of an object. Any other value has none.
func members(value json.RawMessage) (all map[string]json.RawMessage) {
	_ = json.Unmarshal(value, &all)
	return all
}

func headerText(value json.RawMessage) (_ string, ok bool) {
	var plain any
	_ = json.Unmarshal(value, &plain) // what is left nil has no text
	switch v := plain.(type) {
	case string:
		if notPlain.MatchString(v) {
			v = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(v)) + "?="
		}
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case float64:
		return strconv.FormatInt(int64(v), 10), v == math.Trunc(v) && math.Abs(v) < 1<<53
	}
	return "", false
}

type paramsKey struct{}

func withParams(ctx context.Context, headers http.Header) context.Context {
	return context.WithValue(ctx, paramsKey{}, headers)
}

// A mirror puts the headers of [withParams] in place of the SDK's. Only the
// versions of the protocol that have Mcp-Method have them.
type mirror struct{ next http.RoundTripper }

func (m mirror) RoundTrip(r *http.Request) (*http.Response, error) {
	if headers, ok := r.Context().Value(paramsKey{}).(http.Header); ok && r.Header.Get("Mcp-Method") == "tools/call" {
		r = r.Clone(r.Context())
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, paramPrefix) })
		maps.Copy(r.Header, headers)
	}
	return m.next.RoundTrip(r)
}
