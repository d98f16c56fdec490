package home

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/inbox/notify"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/witness"
)

const configVersion = 1

// Config is the content of [ConfigFile].
type Config struct {
	Version int        `yaml:"version"`
	Root    attest.ID  `yaml:"root"`
	Ledger  string     `yaml:"ledger,omitempty"`
	Targets mux.Config `yaml:"targets,omitempty"`

	LedgerPassword targets.Secret `yaml:"ledger_password,omitempty"`

	// Authority is the URL that a joined home has in place of a ledger.
	Authority string `yaml:"authority,omitempty"`
	// Key is a key of this home that is kept outside it: a private key's file, or
	// the public half of one in ssh-agent.
	Key string `yaml:"key,omitempty"`
	// CA is a PEM file that vouches for the services, in place of the system's authorities.
	CA string `yaml:"ca,omitempty"`
	// Addresses say, by principal, where a gateway or a probe is from here, if
	// that is not where it has announced itself.
	Addresses map[string]string `yaml:"addresses,omitempty"`
	Serve     Serve             `yaml:"serve,omitempty"`
	Notify    notify.Config     `yaml:"notify,omitempty"`
	// Issuers say how the authority reaches those of its rules' issuers that are not public.
	Issuers []oidc.Config `yaml:"issuers,omitempty"`
	// Witnesses cosign the authority's log, and Feed is the folder in which a served authority publishes it.
	Witnesses []witness.Config `yaml:"witnesses,omitempty"`
	Feed      string           `yaml:"feed,omitempty"`
}

// Serve is how a home's service listens.
type Serve struct {
	Listen     string `yaml:"listen,omitempty"`
	URL        string `yaml:"url,omitempty"` // at which others reach it
	TLSCert    string `yaml:"tls_cert,omitempty"`
	TLSKey     string `yaml:"tls_key,omitempty"`
	Proxied    bool   `yaml:"proxied,omitempty"`    // something in front of it ends TLS
	Separation string `yaml:"separation,omitempty"` // between gateway and probe
	Rate       int    `yaml:"rate,omitempty"`       // requests a second, for each key
}

func readConfig(path string) (Config, error) {
	data, err := textfile.Read(path, format.MaxPayload)
	if err != nil {
		return Config{}, err
	}
	return parseConfig(path, data)
}

func parseConfig(path string, data []byte) (c Config, _ error) {
	var stated struct{ Version int }
	if yaml.Unmarshal(data, &stated) == nil && stated.Version > configVersion {
		return c, attest.Unsupported.Errorf("%s has version %d: use a newer release", path, stated.Version)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&c); err != nil && !errors.Is(err, io.EOF) {
		return c, attest.BadInput.Errorf("%s: %s", path, explainYAML(err))
	}
	var more any
	switch err := decoder.Decode(&more); {
	case more != nil || err != nil && !errors.Is(err, io.EOF):
		return c, attest.BadInput.Errorf("%s goes on after its first document: remove the line of --- or ...", path)
	case c.Version != configVersion || c.Root == "":
		return c, attest.BadInput.Errorf("%s needs `version: %d` and the root's fingerprint as `root`", path, configVersion)
	case c.Authority != "" && c.Ledger != "":
		return c, attest.BadInput.Errorf("%s names both a ledger and an authority: keep one", path)
	}
	return c, nil
}

var (
	unknownKey = regexp.MustCompile(`(?s)field (.*) not found in type .*`)
	wrongType  = regexp.MustCompile(`(?s)cannot unmarshal .* into (\S+)$`)
)

// explainYAML words the first fault without Go's types, and without the value,
// which may be a credential that was pasted in.
func explainYAML(err error) string {
	wrong, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "yaml: ")
	}
	text := wrong.Errors[0]
	m := wrongType.FindStringSubmatch(text)
	if m == nil {
		return unknownKey.ReplaceAllString(text, `unknown key "$1"`)
	}
	want := "a mapping"
	switch goType := m[1]; {
	case strings.HasPrefix(goType, "[]"):
		want = "a list"
	case goType == "targets.Secret":
		want = "{file: PATH} or {env: NAME}"
	case goType == "time.Duration":
		want = "a time with its unit, such as 30s"
	case goType == "bool":
		want = "true or false"
	case goType == "int":
		want = "a whole number"
	case goType == "string":
		want = "text"
	}
	return strings.TrimSuffix(text, m[0]) + "the value must be " + want
}

func encodeYAML(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(v), encoder.Close())
	return text.Bytes(), err
}

// moveLedger changes one value of the configuration, and keeps its comments.
func (h *Home) moveLedger(address string) error {
	data, err := textfile.Read(h.Path(ConfigFile), format.MaxPayload)
	if err != nil {
		return err
	}
	var file yaml.Node
	if err := yaml.Unmarshal(data, &file); err != nil {
		return err
	}
	for _, document := range file.Content {
		for i := 0; i+1 < len(document.Content); i += 2 {
			if document.Content[i].Value != "ledger" {
				continue
			}
			document.Content[i+1].SetString(address)
			if data, err = encodeYAML(&file); err != nil {
				return err
			}
			h.Config.Ledger = address
			return textfile.Replace(h.Path(ConfigFile), data, 0o600)
		}
	}
	return errors.New("it has no such key")
}
