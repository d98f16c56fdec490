package declared

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/targets"
)

// A request is the template of an HTTP request.
type request struct {
	Method   string            `json:"method"`
	URL      string            `json:"url"`
	Headers  map[string]string `json:"headers"`
	JSON     any               `json:"json"`
	Form     map[string]string `json:"form"`
	Body     string            `json:"body"`
	Rejected []int             `json:"rejected"` // more statuses by which a write says that it did nothing
	picks

	named bool // it is made for each file of a set
}

var (
	fixedOrigin = regexp.MustCompile(`^[a-z]+://[^/?#$]+(/|$)`)
	// Escaped values have only these characters too, so net/url changes nothing.
	plainURL   = regexp.MustCompile(`^[\w.~:/?@!$&'()*+,;=%\[\]-]+$`)
	headerName = regexp.MustCompile(`^[\w-]+$`)
	ownHeaders = []string{"Authorization", "Connection", "Content-Length", "Host", "Transfer-Encoding"}
)

func (r request) streams() bool { return r.Body == artifactBytes }

func (r request) try(v values, reads bool) error {
	if reads && r.Rejected != nil {
		return errors.New("rejected belongs to the write")
	}
	if slices.ContainsFunc(r.Rejected, func(status int) bool { return status < 400 || status > 599 }) {
		return errors.New("rejected takes only statuses from 400 to 599")
	}
	_, err := r.fill(v.withSecrets(standIn), reads)
	return err
}

func (r request) fill(v values, reads bool) (*http.Request, error) {
	methods := []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	if reads {
		methods = []string{http.MethodGet, http.MethodPost}
	}
	method := cmp.Or(strings.ToUpper(r.Method), methods[0])
	if !slices.Contains(methods, method) {
		return nil, attest.BadInput.Errorf("the method must be one of %s", strings.Join(methods, ", "))
	}
	u, err := r.fillURL(v)
	if err != nil {
		return nil, err
	}
	body, mediaType, err := r.fillBody(v)
	if err != nil {
		return nil, err
	}
	req := &http.Request{Method: method, URL: u, Header: http.Header{"User-Agent": {"countersign"}}}
	if body != "" {
		req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
	if mediaType != "" {
		req.Header.Set("Content-Type", mediaType)
	}
	for name, template := range r.Headers {
		if !headerName.MatchString(name) || slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			return nil, attest.BadInput.Errorf("a policy cannot set the header %.60q; a credential belongs in config.yaml", name)
		}
		value, err := v.escaped(inHeader).expand(template)
		if err != nil {
			return nil, err
		}
		req.Header.Set(name, value)
	}
	return req, nil
}

func (r request) fillURL(v values) (*url.URL, error) {
	if !fixedOrigin.MatchString(r.URL) {
		return nil, errors.New("the url must start with a scheme and a host that no value can change, as in https://host/")
	}
	path, query, _ := strings.Cut(r.URL, "?")
	path, err := values(func(name string) (string, error) {
		text, err := v.escaped(inPath)(name)
		if r.named && name == format.FileNameField {
			text = strings.ReplaceAll(text, "%2F", "/") // a file keeps its folders
		}
		return text, err
	}).expand(path)
	if err != nil {
		return nil, err
	}
	query, err = v.escaped(inQuery).expand(query)
	if err != nil {
		return nil, err
	}
	if !plainURL.MatchString(path+query) || strays(path) {
		return nil, errors.New("the url must be percent-encoded, with no fragment and no . or .. segment")
	}
	return targets.ParseURL(strings.TrimSuffix(path+"?"+query, "?"))
}

func (r request) fillBody(v values) (body, mediaType string, err error) {
	switch {
	case r.JSON != nil && r.Form != nil, r.Body != "" && (r.JSON != nil || r.Form != nil):
		return "", "", errors.New("give only one of json, form and body")
	case r.streams():
		return "", "application/octet-stream", nil
	case r.JSON != nil:
		doc, err := v.expandJSON(r.JSON)
		if err != nil {
			return "", "", err
		}
		data, err := json.Marshal(doc, json.Deterministic(true))
		return string(data), "application/json", err
	case r.Form != nil:
		form := url.Values{}
		for name, template := range r.Form {
			value, err := v.expand(template)
			if err != nil {
				return "", "", err
			}
			form.Set(name, value)
		}
		return form.Encode(), "application/x-www-form-urlencoded", nil
	case r.Body == "":
		return "", "", nil
	case placeholder.MatchString(r.Body) && !reference.MatchString(r.Body):
		return "", "", errors.New("nothing is escaped in body, so it must be one placeholder or have none: use json or form")
	}
	body, err = v.expand(r.Body)
	return body, "text/plain; charset=utf-8", err
}

func inQuery(value string) (text, fault string) {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), ""
}

// inPath refuses dots that escaping would hide, since some servers decode a
// path before they resolve it.
func inPath(value string) (text, fault string) {
	if value == "" || strays(value) {
		return "", "cannot be empty, . or .. in a URL's path"
	}
	return inQuery(value)
}

// strays reports whether a server might resolve a URL's path to another.
func strays(path string) bool {
	return match.Climbs(path) || slices.Contains(strings.Split(path, "/"), ".")
}

func inHeader(value string) (text, fault string) {
	if strings.ContainsFunc(value, unicode.IsControl) || strings.TrimSpace(value) != value {
		return "", "cannot go in a header with a control character, or a space at either end"
	}
	return value, ""
}
