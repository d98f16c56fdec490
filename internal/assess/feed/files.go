package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// An opener opens a feed's files. It gives [fs.ErrNotExist] for one that is not there.
type opener func(ctx context.Context, name string) (io.ReadCloser, error)

// openerOf takes a folder or a URL. Plain HTTP will do, since all is checked against the root.
func openerOf(place string) (opener, error) {
	if !strings.Contains(place, "://") {
		return func(_ context.Context, name string) (io.ReadCloser, error) {
			return os.Open(filepath.Join(place, name))
		}, nil
	}
	base, err := url.Parse(place)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, attest.BadInput.Errorf("a feed is a folder, or a URL that begins with https:// or http://")
	}
	client := &http.Client{Timeout: time.Minute}
	return func(ctx context.Context, name string) (io.ReadCloser, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath(name).String(), nil)
		if err != nil {
			return nil, err
		}
		if name == HeadFile {
			request.Header.Set("Cache-Control", "no-cache")
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, attest.Unavailable.Errorf("%s cannot be reached: %v", base.Host, cmp.Or(errors.Unwrap(err), err)) // the URL may hold a secret
		}
		if response.StatusCode == http.StatusOK {
			return response.Body, nil
		}
		response.Body.Close()
		// A bucket that may not be listed answers 403 for what it lacks.
		if response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusForbidden {
			return nil, fmt.Errorf("%s answered %d: %w", base.Host, response.StatusCode, fs.ErrNotExist)
		}
		return nil, attest.Unavailable.Errorf("%s answered %d for %s", base.Host, response.StatusCode, name)
	}, nil
}

func (open opener) read(ctx context.Context, name string, limit int) ([]byte, error) {
	file, err := open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, attest.Unavailable.Errorf("the feed's %s cannot be read: %v", name, err)
	}
	if len(data) > limit {
		return nil, format.OverLimit("the feed's "+name, limit, "bytes")
	}
	return data, nil
}
