// Package ocitest starts container registries on loopback, and pushes small images.
package ocitest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/bcrypt"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// The login of a registry from [Start].
const (
	Username = "robot"
	Password = "a-password-for-tests"
)

// A Registry speaks plain HTTP on loopback until the test ends.
type Registry struct {
	Host string // with its port
	URL  string
	// Logins is a config.json that holds the login, in a folder fit for DOCKER_CONFIG.
	Logins string

	t testing.TB
}

const settings = `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {inmemory: {}}
http: {addr: %q}
auth: {htpasswd: {realm: tests, path: %q}}
`

// Start runs the Distribution registry, or skips the test if that is absent. It
// asks for the login, and has no referrers API.
func Start(t testing.TB) *Registry {
	program := testenv.Program(t, "docker-registry")
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	r := at(t, l.Addr().String())
	users := write(t, "htpasswd", fmt.Sprintf("%s:%s\n", Username, testenv.Must(bcrypt.GenerateFromPassword([]byte(Password), bcrypt.MinCost))))
	cmd := exec.CommandContext(t.Context(), program, "serve", write(t, "config.yml", fmt.Sprintf(settings, r.Host, users)))
	cmd.Env = targets.Environment()
	l.Close()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	testenv.Eventually(t, "the registry listens", func() bool {
		conn, err := net.Dial("tcp", r.Host)
		return err == nil && conn.Close() == nil
	})
	return r
}

// InProcess runs go-containerregistry's, which needs no program, asks for no
// login and has the referrers API.
func InProcess(t testing.TB) *Registry {
	server := httptest.NewServer(memory.New(memory.WithReferrersSupport(true), memory.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return at(t, server.Listener.Addr().String())
}

func at(t testing.TB, host string) *Registry {
	logins := fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte(Username+":"+Password)))
	return &Registry{host, "http://" + host, write(t, "config.json", logins), t}
}

func write(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Repository returns a client that has the login.
func (r *Registry) Repository(name string) *remote.Repository {
	repo := testenv.Must(remote.NewRepository(r.Host + "/" + name))
	repo.PlainHTTP = true
	repo.Client = &auth.Client{Client: new(http.Client), Credential: auth.StaticCredential(r.Host, auth.Credential{Username: Username, Password: Password})}
	return repo
}

func (r *Registry) push(name, mediaType string, data []byte) v1.Descriptor {
	r.t.Helper()
	desc := content.NewDescriptorFromBytes(mediaType, data)
	if err := r.Repository(name).Push(r.t.Context(), desc, bytes.NewReader(data)); err != nil {
		r.t.Fatal(err)
	}
	return desc
}

func (r *Registry) image(name, label string, platform v1.Platform) v1.Descriptor {
	emptyTar := make([]byte, 1024)
	config := v1.Image{
		Platform: platform, Config: v1.ImageConfig{Labels: map[string]string{"label": label}},
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(emptyTar)}},
	}
	desc := r.push(name, v1.MediaTypeImageManifest, testenv.Must(json.Marshal(v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest,
		Config: r.push(name, v1.MediaTypeImageConfig, testenv.Must(json.Marshal(config))),
		Layers: []v1.Descriptor{r.push(name, v1.MediaTypeImageLayer, emptyTar)},
	})))
	desc.Platform = &platform
	return desc
}

// Push pushes an image with no tag, and returns its digest, which the label decides.
func (r *Registry) Push(name, label string) string {
	return r.image(name, label, v1.Platform{OS: "linux", Architecture: "amd64"}).Digest.String()
}

// PushIndex is [Registry.Push] for an index of that image and one for arm64.
func (r *Registry) PushIndex(name, label string) string {
	index := v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex}
	for _, architecture := range []string{"amd64", "arm64"} {
		index.Manifests = append(index.Manifests, r.image(name, label, v1.Platform{OS: "linux", Architecture: architecture}))
	}
	return r.push(name, v1.MediaTypeImageIndex, testenv.Must(json.Marshal(index))).Digest.String()
}

// Tag points a tag at a digest, as someone would who goes around the gateway.
func (r *Registry) Tag(name, tag, digest string) {
	r.t.Helper()
	repo := r.Repository(name)
	if err := repo.Tag(r.t.Context(), testenv.Must(repo.Resolve(r.t.Context(), digest)), tag); err != nil {
		r.t.Fatal(err)
	}
}

// Resolve returns the digest that a tag points at, or "".
func (r *Registry) Resolve(name, tag string) string {
	desc, _ := r.Repository(name).Resolve(r.t.Context(), tag)
	return desc.Digest.String()
}
