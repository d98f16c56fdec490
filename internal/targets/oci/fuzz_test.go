package oci

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// An image has one spelling, which names its registry and carries nothing else.
func FuzzImageName(f *testing.F) {
	f.Add("Registry.example.com:443/acme/app")
	f.Add("[::1]:5000/app:v1")
	f.Fuzz(func(t *testing.T, text string) {
		name, err := Normalize(text)
		if err != nil {
			return
		}
		if again, err := Normalize(name); err != nil || again != name || strings.ContainsAny(name, "@?# \\") {
			t.Errorf("%q became %q, and then %q: %v", text, name, again, err)
		}
	})
}

// An answer is a registry that says the same to every request, with no socket.
type answer struct {
	status int
	digest string
	body   []byte
}

func (a answer) RoundTrip(r *http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/vnd.oci.image.index.v1+json"}, "Docker-Content-Digest": {a.digest}}
	return &http.Response{StatusCode: a.status, Header: header, Request: r, ContentLength: int64(len(a.body)), Body: io.NopCloser(bytes.NewReader(a.body))}, nil
}

// A digest is that of the bytes whatever a registry says, and no error repeats the password.
func FuzzRegistryReply(f *testing.F) {
	const password = "CANARY-password"
	index := []byte(`{"manifests":[{"digest":"` + string(format.Sum(nil)) + `","platform":{"os":"linux"}}]}`)
	approved := string(format.Sum(index))
	f.Add(uint16(0), approved, index)
	f.Add(uint16(0), approved, []byte("{}"))
	f.Add(uint16(203), "", []byte(`{"errors":[{"code":"DENIED","message":"`+password+`"}]}`))
	f.Fuzz(func(t *testing.T, above200 uint16, digest string, body []byte) {
		r := testenv.Must(connect(registry.Reference{Registry: "registry.example.com", Repository: "app"}, access{login: auth.Credential{Username: "u", Password: password}}))
		r.transport.next = answer{http.StatusOK + int(above200%400), digest, body}
		tagged, tagErr := r.manifest(t.Context(), "v1")
		if tagged != nil && tagged.Digest.String() != string(format.Sum(body)) {
			t.Errorf("the tag is read as %s", tagged.Digest)
		}
		_, _, imageErr := r.image(t.Context(), promotion{Artifact: approved})
		if imageErr == nil && !bytes.Equal(body, index) {
			t.Error("other bytes passed for the approved image")
		}
		_, _, ownErr := r.image(t.Context(), promotion{Artifact: string(format.Sum(body))})
		for _, err := range []error{tagErr, imageErr, ownErr} {
			if err != nil && strings.Contains(err.Error(), password) {
				t.Error(err)
			}
		}
	})
}
