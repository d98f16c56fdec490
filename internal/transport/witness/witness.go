// Package witness is the log's side of C2SP tlog-witness.
package witness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

// Config is one entry under "witnesses" in config.yaml.
type Config struct {
	Key string `yaml:"key"` // its verifier key
	URL string `yaml:"url"` // below which it has add-checkpoint
}

// A Client calls one witness. It is safe for concurrent use.
type Client struct {
	key  notes.Key
	url  string
	now  func() time.Time
	size atomic.Int64 // of the log, as we believe that the witness last saw it
}

// New returns a client. Plain HTTP will do, since all that passes is signed and public.
func New(c Config, now func() time.Time) (*Client, error) {
	key, err := notes.ParseKey(c.Key, notes.WitnessKey)
	if err != nil {
		return nil, attest.BadInput.Errorf("a witness in config.yaml: %v", err)
	}
	u, err := url.Parse(c.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, attest.BadInput.Errorf("the witness %s in config.yaml needs a url, such as https://witness.example.com", key.Name)
	}
	return &Client{key: key, url: u.JoinPath("add-checkpoint").String(), now: now}, nil
}

// Name returns the name of the witness's key.
func (c *Client) Name() string { return c.key.Name }

// Cosign returns the witness's signature on a checkpoint, once that has been verified.
func (c *Client) Cosign(ctx context.Context, log format.Checkpoint, note []byte, prove func(int64) (tlog.TreeProof, error)) (none format.Cosignature, _ error) {
	for range 3 { // it says how far it has come, and another replica may move it on
		earlier := min(c.size.Load(), log.Size)
		var proof tlog.TreeProof
		var err error
		if earlier > 0 {
			if proof, err = prove(earlier); err != nil {
				return none, err
			}
		}
		status, reply, err := c.post(ctx, earlier, proof, note)
		if err != nil {
			return none, err
		}
		if status == http.StatusOK {
			c.size.Store(log.Size)
			return c.signatureIn(reply, log)
		}
		seen, err := strconv.ParseInt(strings.TrimSpace(reply), 10, 64)
		if status != http.StatusConflict || err != nil || seen < 0 {
			return none, refusal(status, reply)
		}
		if seen > log.Size {
			return none, fmt.Errorf("it has seen %d entries of this log, and was shown %d: unless another replica has just shown it more, the ledger has gone back in time", seen, log.Size)
		}
		c.size.Store(seen)
	}
	return none, errors.New("it keeps changing the size that it says it saw")
}

func refusal(status int, reply string) error {
	switch status {
	case http.StatusForbidden, http.StatusNotFound:
		return errors.New("it does not know this log or its key: give its operator what `countersign journal key` prints")
	case http.StatusUnprocessableEntity, http.StatusConflict:
		return errors.New("it has seen another history of this log, so the log has forked")
	}
	return fmt.Errorf("it answered %d: %.100s", status, visible.Line(reply))
}

func (c *Client) post(ctx context.Context, earlier int64, proof tlog.TreeProof, note []byte) (status int, reply string, _ error) {
	body := fmt.Appendf(nil, "old %d\n", earlier)
	for _, h := range proof {
		body = fmt.Appendf(body, "%s\n", h)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(append(append(body, '\n'), note...)))
	if err != nil {
		return 0, "", err
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", fmt.Errorf("it cannot be reached: %w", cmp.Or(errors.Unwrap(err), err)) // the URL may hold a secret
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return response.StatusCode, string(data), err
}

func (c *Client) signatureIn(reply string, log format.Checkpoint) (format.Cosignature, error) {
	for line := range strings.Lines(reply) {
		encoded, _ := strings.CutPrefix(strings.TrimSpace(line), "— "+c.key.Name+" ")
		signature, _ := base64.StdEncoding.DecodeString(encoded)
		at := c.key.Cosigned(log.String(), signature)
		if at == 0 {
			continue
		}
		if now := format.At(c.now()); at > now.Add(format.Skew) || at < now.Add(-format.HeadLife/2) {
			return format.Cosignature{}, fmt.Errorf("its clock says %s and ours %s, so its word would not count", at, now)
		}
		return format.Cosignature{Name: c.key.Name, Signature: signature}, nil
	}
	return format.Cosignature{}, errors.New("its answer has no signature by the key in config.yaml")
}
