package home

import (
	"bytes"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
)

// A configuration that was read means the same once it has been written back.
func FuzzConfig(f *testing.F) {
	start := "version: 1\nroot: " + string(format.Sum(nil)) + "\n"
	f.Add([]byte(start + "ledger: ledger.db\ntargets:\n  git:\n    - repo: /srv/a\n"))
	f.Add([]byte(start + "authority: https://a.test\n---\nversion: 2\n"))
	f.Add([]byte(start + "targets: {git: [{repo: &a x, token: *a}]}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		rewrite := func(data []byte) ([]byte, error) {
			c, err := parseConfig("config.yaml", data)
			if err != nil {
				return nil, err
			}
			return encodeYAML(c)
		}
		once, err := rewrite(data)
		if err != nil {
			if !strings.Contains(err.Error(), "config.yaml") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		if twice, err := rewrite(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%s became %s: %v", once, twice, err)
		}
	})
}
