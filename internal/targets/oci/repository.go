package oci

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// maxManifest is the size up to which registries are asked to take a manifest.
const maxManifest = 4 << 20

// A repository is one name in a registry. It retries no request that fails, and
// follows no redirect.
type repository struct {
	*remote.Repository
	http      *http.Client
	transport *transport
	login     auth.Credential
}

// access says how to reach a registry.
type access struct {
	plainHTTP bool
	ca        string
	timeout   time.Duration
	login     auth.Credential
}

// connect touches no network.
func connect(ref registry.Reference, a access) (*repository, error) {
	scheme := "https"
	if a.plainHTTP {
		scheme = "http"
	}
	base, err := origin(&url.URL{Scheme: scheme, Host: ref.Host()})
	if err != nil {
		return nil, err
	}
	client, err := targets.Client(a.ca, a.timeout)
	if err != nil {
		return nil, err
	}
	t := &transport{next: client.Transport, registry: base}
	t.hide(a.login.Password, a.login.RefreshToken, a.login.AccessToken)
	client.Transport = t
	return &repository{&remote.Repository{
		Reference: ref, PlainHTTP: a.plainHTTP,
		Client:               &auth.Client{Client: client, Cache: auth.NewCache(), Credential: auth.StaticCredential(ref.Host(), a.login)},
		SkipReferrersGC:      true, // most registries refuse to delete
		ReferrerListMaxPages: maxReferrers,
	}, client, t, a.login}, nil
}

// A manifest is an image's, an index or an attachment's, as the registry stores it.
type manifest struct {
	v1.Descriptor
	data []byte
}

// manifest returns what a tag or a digest names, or nil if there is no such
// thing. Its digest is that of the bytes, and never the registry's word.
func (r *repository) manifest(ctx context.Context, reference string) (*manifest, error) {
	desc, body, err := r.FetchReference(ctx, reference)
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, nil //nolint:nilnil // absence is an answer
	} else if err != nil {
		return nil, r.fault(err)
	}
	defer body.Close()
	if desc.Size > maxManifest {
		return nil, format.OverLimit("a manifest", maxManifest, "bytes")
	}
	data, err := content.ReadAll(body, desc)
	if err != nil {
		return nil, r.fault(err)
	}
	desc.Digest = digest.FromBytes(data)
	return &manifest{desc, data}, nil
}

// fault gives an error of the registry's its kind, and takes credentials out of it.
func (r *repository) fault(err error) error {
	host := r.Reference.Registry
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return attest.TargetRefused.Errorf("%s asks for a login, and none is set for it", host)
	}
	if answered {
		reason := attest.Unavailable
		if answer.StatusCode/100 == 4 && answer.StatusCode != http.StatusTooManyRequests && answer.StatusCode != http.StatusRequestTimeout {
			reason = attest.TargetRefused
		}
		said := http.StatusText(answer.StatusCode)
		if len(answer.Errors) > 0 {
			said = answer.Errors.Error()
		}
		return reason.Errorf("%s answered %d: %s", answer.URL.Host, answer.StatusCode, r.transport.quote(said))
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err // the address of a download may hold a signature
	}
	reason := attest.Unavailable
	if own, ok := errors.AsType[*attest.Error](err); ok {
		reason = own.Reason
	}
	return reason.Errorf("cannot use %s: %s", host, r.transport.quote(err.Error()))
}

// ping has the registry ask for a login if it ever would, and gives it.
func (r *repository) ping(ctx context.Context) error {
	whole := remote.Registry{RepositoryOptions: remote.RepositoryOptions{Client: r.Client, Reference: r.Reference, PlainHTTP: r.PlainHTTP}}
	if err := whole.Ping(ctx); err != nil {
		return r.fault(err)
	}
	return nil
}
