package targets

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// A Secret says where a credential is kept. It is read at each use, so it can
// be replaced without a restart.
type Secret struct {
	File string `yaml:"file,omitempty"`
	Env  string `yaml:"env,omitempty"`

	issuer Issuer
}

// An Issuer makes credentials that expire. Its values must be comparable.
type Issuer interface {
	// Issue returns one that will outlast an operation.
	Issue() (string, error)
}

// Issued returns a secret that is asked of an issuer at each use.
func Issued(by Issuer) Secret { return Secret{issuer: by} }

// IsZero reports whether no credential is configured.
func (s Secret) IsZero() bool { return s == Secret{} }

// Read returns the credential, or "" if none is configured.
func (s Secret) Read(home string) (string, error) {
	var text, place string
	switch {
	case s.IsZero():
		return "", nil
	case s.issuer != nil:
		return s.issuer.Issue()
	case s.File != "" && s.Env != "":
		return "", attest.BadInput.Errorf("a credential names both the file %s and $%s: keep one", s.File, s.Env)
	case s.Env != "":
		text, place = os.Getenv(s.Env), "$"+s.Env
	default:
		place = InHome(home, s.File)
		data, err := textfile.Read(place, format.MaxPayload)
		if err != nil {
			return "", attest.BadInput.Errorf("cannot read a credential: %v", err)
		}
		text = string(data)
	}
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	if text == "" {
		return "", attest.BadInput.Errorf("%s should hold a credential, and is empty", place)
	}
	return text, nil
}

// InHome resolves a path from a home's configuration.
func InHome(home, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(home, path)
}
