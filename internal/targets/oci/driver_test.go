package oci_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/oci"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/probe"
)

const (
	once   = `{}`
	moving = `{"move":true}`
)

// A rig is a driver with a login for a front, whose acme/app holds two images.
type rig struct {
	*front
	targets.Driver
	t        *testing.T
	old, new string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	f := newFront(t)
	r := &rig{front: f, t: t, old: f.Push("acme/app", "old"), new: f.Push("acme/app", "new")}
	r.Driver = r.as("writer", "writer-password")
	return r
}

func (r *rig) as(user, password string) targets.Driver {
	dir := r.t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte(password+"\r\n"), 0o600); err != nil {
		r.t.Fatal(err)
	}
	listed := oci.Registries{{URL: "http://" + r.host + "/acme", Username: user, Token: targets.Secret{File: "token"}}}
	return testenv.Must(listed.Open(targets.Folders{Home: dir, Cache: dir}))
}

func (r *rig) fields(tag, digest string) map[string]string {
	return map[string]string{"image": r.host + "/acme/app", "tag": tag, "artifact": digest}
}

func (r *rig) plan(spec string, fields map[string]string) (*gateway.Call, error) {
	tool := format.Tool{Target: format.Target{Spec: []byte(spec)}}
	arguments, err := r.Plan(r.t.Context(), &targets.Proposal{Definition: tool, Arguments: testenv.Must(json.Marshal(fields))})
	return &gateway.Call{Spec: []byte(spec), Arguments: arguments}, err
}

// prepared returns a write of the new image.
func (r *rig) prepared(spec, tag string) gateway.Write {
	w := testenv.Must(r.Prepare(r.t.Context(), testenv.Must(r.plan(spec, r.fields(tag, r.new)))))
	r.t.Cleanup(w.Close)
	return w
}

func wantReason(t *testing.T, err error, want attest.Reason) {
	t.Helper()
	if attest.ReasonOf(err) != want {
		t.Errorf("got %q (%v), want %q", attest.ReasonOf(err), err, want)
	}
}

func TestWhatCannotBePromotedIsNotPlanned(t *testing.T) {
	r := newRig(t)
	r.Tag("acme/app", "taken", r.old)
	r.Tag("acme/app", "same", r.new)
	for _, c := range []struct {
		spec, name, value string
		want              attest.Reason
	}{
		{once, "tag", "taken", oci.TagExists},
		{once, "tag", "same", oci.AlreadyPromoted},
		{moving, "tag", "same", oci.AlreadyPromoted},
		{once, "tag", "../blobs", attest.BadInput},
		{once, "tag", r.old, attest.BadInput},
		{once, "tag", "", attest.BadInput},
		{moving, "tag", strings.Replace(r.old, ":", "-", 1), attest.BadInput},
		{once, "artifact", "taken", attest.BadInput},
		{once, "artifact", "sha256:" + strings.Repeat("0", 64), oci.ImageMissing},
		{once, "image", r.host + "/acme-other/app", attest.TargetNotListed},
		{once, "image", r.host + "/acme/app:taken", attest.BadInput},
		{once, "image", r.host + "/acme/../app", attest.BadInput},
		{once, "colour", "blue", attest.BadInput},
	} {
		fields := r.fields("v1", r.new)
		fields[c.name] = c.value
		_, err := r.plan(c.spec, fields)
		if attest.ReasonOf(err) != c.want {
			t.Errorf("%s=%s: got %v, want %s", c.name, c.value, err, c.want)
		}
	}
}

func TestANameHasOneSpelling(t *testing.T) {
	t.Parallel()
	if got, err := oci.Normalize("Registry.Example.com:443/acme/app"); got != "registry.example.com/acme/app" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, name := range []string{"app", "acme/app", "https://registry.example.com/app", "me:hunter2@registry.example.com/app"} {
		if _, err := oci.Normalize(name); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnIndexIsDescribedAndMustBeWhole(t *testing.T) {
	r := newRig(t)
	index := r.PushIndex("acme/app", "new")
	call := testenv.Must(r.plan(once, r.fields("v1", index)))
	const content = "an index for linux/amd64, linux/arm64"
	if !strings.Contains(string(call.Arguments), content) {
		t.Errorf("the arguments are %s", call.Arguments)
	}
	_, err := r.Prepare(t.Context(), &gateway.Call{Arguments: []byte(strings.Replace(string(call.Arguments), index, r.new, 1))})
	wantReason(t, err, attest.ArgumentsMismatch)

	repo := r.Repository("acme/app")
	if err := repo.Delete(t.Context(), testenv.Must(repo.Resolve(t.Context(), r.new))); err != nil {
		t.Fatal(err)
	}
	_, err = r.Prepare(t.Context(), call)
	wantReason(t, err, oci.ImageMissing)
}

func TestTheWriteIsSentOnceWhateverTheAnswer(t *testing.T) {
	r := newRig(t)
	for status, want := range map[int]gateway.Dispatch{
		401: gateway.Rejected, 429: gateway.Rejected,
		0: gateway.DispatchUnknown, 307: gateway.DispatchUnknown, 409: gateway.DispatchUnknown, 503: gateway.DispatchUnknown,
	} {
		r.on(func(w http.ResponseWriter, req *http.Request) bool {
			if req.Method != http.MethodPut {
				return false
			}
			if status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Www-Authenticate", `Basic realm="again"`)
			w.Header().Set("Location", req.URL.Path)
			http.Error(w, "you sent "+req.Header.Get("Authorization"), status)
			return true
		})
		tag := fmt.Sprint("v", status)
		got := r.prepared(once, tag).Send(t.Context())
		if n := r.count("PUT /v2/acme/app/manifests/" + tag); got.Dispatch != want || n != 1 || strings.Contains(got.Message, "token-writer") {
			t.Errorf("%d: %+v after %d writes", status, got, n)
		}
	}
}

func TestTheOneWriteCarriesItsLogin(t *testing.T) {
	r := newRig(t)
	for tag, intercept := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"private": nil,
		"public": func(w http.ResponseWriter, req *http.Request) bool {
			open := req.Method == http.MethodGet && req.URL.Path != "/v2/"
			if open {
				r.pass(w, req)
			}
			return open
		},
		"never-challenged": func(w http.ResponseWriter, req *http.Request) bool {
			_, password, _ := req.BasicAuth()
			open := req.Method == http.MethodGet || password == "writer-password"
			if open {
				r.pass(w, req)
			}
			return open
		},
	} {
		r.on(intercept)
		before := r.count("PUT")
		if got := r.prepared(once, tag).Send(t.Context()); got.Dispatch != gateway.Acknowledged || r.count("PUT") != before+1 || r.Resolve("acme/app", tag) != r.new {
			t.Errorf("%s: %+v", tag, got)
		}
	}
}

func TestATagThatChangedIsLeftAlone(t *testing.T) {
	r := newRig(t)
	planned := testenv.Must(r.plan(moving, r.fields("early", r.new)))
	r.Tag("acme/app", "early", r.old)
	_, err := r.Prepare(t.Context(), planned)
	wantReason(t, err, oci.TagMoved)

	w := r.prepared(moving, "late")
	r.Tag("acme/app", "late", r.old)
	if got := w.Send(t.Context()); got.Dispatch != gateway.NotSent || got.Reason != oci.TagMoved || r.count("PUT") > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestWritesToOneTagTakeTurns(t *testing.T) {
	r := newRig(t)
	second := testenv.Must(r.plan(moving, r.fields("stable", r.old)))
	first := r.prepared(moving, "stable")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := r.Prepare(ctx, second)
	wantReason(t, err, attest.Unavailable)
	first.Send(t.Context())
	first.Close()
	_, err = r.Prepare(t.Context(), second)
	wantReason(t, err, oci.TagMoved)
}

func TestTheProbeReportsOnlyWhatItSaw(t *testing.T) {
	r := newRig(t)
	reader := r.as("reader", "reader-password")
	read := func() (*probe.Reading, error) {
		return reader.Read(t.Context(), &probe.Query{Fields: r.fields("v1", r.new)})
	}
	if got := testenv.Must(read()); len(got.Fields) > 0 {
		t.Errorf("with no tag it saw %v", got.Fields)
	}
	r.Tag("acme/app", "v1", r.old)
	if got := testenv.Must(read()); got.Fields["artifact"] != r.old || r.count("GET /v2/acme/app/manifests/v1 Bearer token-reader-pull") != 2 {
		t.Errorf("it saw %v", got.Fields)
	}
	for what, answer := range map[string]func(http.ResponseWriter){
		"a hidden repository": func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) },
		"a digest that is not the body's": func(w http.ResponseWriter) {
			w.Header().Set("Docker-Content-Digest", r.new)
			fmt.Fprint(w, "{}")
		},
	} {
		r.on(func(w http.ResponseWriter, _ *http.Request) bool { answer(w); return true })
		if got, err := read(); attest.ReasonOf(err) != attest.Unavailable {
			t.Errorf("of %s it says %v, %v", what, got, err)
		}
	}
}

func TestARefusedPasswordIsNotRepeated(t *testing.T) {
	r := newRig(t)
	err := r.as("writer", "a-stale-password").(targets.Checker).Check(t.Context())[0].Err
	if attest.ReasonOf(err) != attest.TargetRefused || strings.Contains(err.Error(), "a-stale-password") {
		t.Errorf("got %v", err)
	}
	wantReason(t, r.Driver.(targets.Checker).Check(t.Context())[0].Err, "")
}

// image returns the new image as the commands reach it.
func (r *rig) image() *oci.Image {
	logins := filepath.Join(r.t.TempDir(), "config.json")
	if err := os.WriteFile(logins, fmt.Appendf(nil, `{"auths":{%q:{"username":"writer","password":"writer-password"}}}`, r.host), 0o600); err != nil {
		r.t.Fatal(err)
	}
	return testenv.Must(oci.Client{Logins: logins, PlainHTTP: true}.Find(r.t.Context(), r.host+"/acme/app@"+r.new))
}

func TestAnAttachmentThatIsNotListedIsAFailure(t *testing.T) {
	r := newRig(t)
	r.on(func(w http.ResponseWriter, req *http.Request) bool {
		lost := req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/manifests/")
		if lost {
			w.WriteHeader(http.StatusCreated)
		}
		return lost
	})
	_, err := r.image().Attach(t.Context(), oci.Attachment{Type: oci.PacketType, Data: []byte("a packet")})
	wantReason(t, err, attest.Unavailable)
}

func TestStorageElsewhereGetsNoCredential(t *testing.T) {
	r := newRig(t)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if got := req.Header.Get("Authorization"); got != "" {
			t.Errorf("%s %s came with %s", req.Method, req.URL.Path, got)
		}
		r.pass(w, req)
	}))
	defer storage.Close()
	r.on(func(w http.ResponseWriter, req *http.Request) bool {
		download := req.Method == http.MethodGet && req.Header.Get("Authorization") != "" && strings.Contains(req.URL.Path, "/blobs/")
		if download {
			http.Redirect(w, req, storage.URL+req.URL.Path, http.StatusTemporaryRedirect)
		}
		return download
	})
	image := r.image()
	testenv.Must(image.Attach(t.Context(), oci.Attachment{Type: oci.PacketType, Data: []byte("a packet")}))
	var got string
	if err := image.Evidence(t.Context(), func(a oci.Attachment) error { got += string(a.Data); return nil }); err != nil || got != "a packet" {
		t.Errorf("got %q, %v", got, err)
	}
}
