package keyfile

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"reflect"

	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// The types of PEM block that hold a public key.
const (
	pemPublic = "PUBLIC KEY"
	// No other format has room for a passkey's origin, relying party and credential.
	pemPasskey = "COUNTERSIGN V1 WEBAUTHN PUBLIC KEY"
)

// ReadPublic is [ParsePublic] for a file.
func ReadPublic(path string) (format.Key, error) {
	text, err := textfile.Read(path, format.MaxKeyFile)
	if err != nil {
		return format.Key{}, err
	}
	key, err := ParsePublic(text)
	if err != nil {
		return format.Key{}, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// ParsePublic reads one public key: PEM, which is also what cosign writes, or
// an OpenSSH line, whose scheme is sshsig, or what [MarshalPublic] wrote.
func ParsePublic(data []byte) (format.Key, error) {
	text, err := textfile.ReadFrom(bytes.NewReader(data), "a public key", format.MaxKeyFile)
	if err != nil {
		return format.Key{}, err
	}
	blocks, lines := pemBlocks(text, pemPublic), sshLines(text)
	switch n := len(blocks) + len(lines); {
	case bytes.Contains(text, []byte(pemPKCS8+"-----")):
		return format.Key{}, errors.New("this is a private key, which should stay with its holder: give the public one, usually the file beside it that ends in .pub")
	case n > 1:
		return format.Key{}, fmt.Errorf("it holds %d public keys: give just one", n)
	case len(blocks) == 1:
		return fromPEM(blocks[0])
	case len(lines) == 1:
		return fromSSH(lines[0])
	}
	return format.Key{}, errors.New(`no public key found: want a whole PEM "PUBLIC KEY" block, or an OpenSSH line such as "ssh-ed25519 AAAA…"`)
}

func looksPublic(text []byte) bool { return len(pemBlocks(text, pemPublic))+len(sshLines(text)) > 0 }

func sshLines(text []byte) (found []ssh.PublicKey) {
	for {
		public, _, _, rest, err := ssh.ParseAuthorizedKey(text)
		if err != nil {
			return found
		}
		found, text = append(found, public), rest
	}
}

func fromPEM(block *pem.Block) (format.Key, error) {
	switch block.Type {
	case pemPublic, pemPasskey:
	case "RSA PUBLIC KEY":
		return format.Key{}, errRSA
	default:
		return format.Key{}, fmt.Errorf("%w: %.60q", format.ErrUnsupported, block.Type)
	}
	public, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return format.Key{}, fmt.Errorf("the key is damaged, or in a form that is not supported: %w", err)
	}
	key, err := plainKey(public)
	if err != nil || block.Type == pemPublic {
		return key, err
	}
	key.Scheme = format.SchemeWebAuthn
	key.Credential, key.Origin, key.RPID = block.Headers["Credential"], block.Headers["Origin"], block.Headers["RP-ID"]
	if key.Origin == "" || key.RPID == "" {
		return format.Key{}, errors.New("the passkey lacks its Origin or RP-ID line")
	}
	return key, nil
}

func fromSSH(public ssh.PublicKey) (format.Key, error) {
	inner, ok := public.(ssh.CryptoPublicKey)
	if !ok {
		return format.Key{}, errors.New("this is an SSH certificate: give the key itself, usually the file beside it without -cert")
	}
	key, err := plainKey(inner.CryptoPublicKey())
	if err != nil {
		return format.Key{}, err
	}
	key.Scheme = format.SchemeSSH
	// The module does not give out a FIDO key's application, so read it from the wire form.
	switch public.Type() {
	case ssh.KeyAlgoSKED25519:
		var wire struct{ Type, Point, Application string }
		err = ssh.Unmarshal(public.Marshal(), &wire)
		key.Application = wire.Application
	case ssh.KeyAlgoSKECDSA256:
		var wire struct{ Type, Curve, Point, Application string }
		err = ssh.Unmarshal(public.Marshal(), &wire)
		key.Application = wire.Application
	default:
		return key, nil
	}
	if err != nil || key.Application == "" {
		return format.Key{}, errors.New("the FIDO key names no application")
	}
	return key, nil
}

// toSSH returns the key as OpenSSH knows it.
func toSSH(key format.Key) (ssh.PublicKey, error) {
	inner, err := key.Parse()
	if err != nil {
		return nil, err
	}
	public, err := ssh.NewPublicKey(inner)
	if err != nil || key.Application == "" {
		return public, err
	}
	// A FIDO key is the plain one under another name, with its application appended.
	var wire struct {
		Type string
		Rest []byte `ssh:"rest"`
	}
	if err := ssh.Unmarshal(public.Marshal(), &wire); err != nil {
		return nil, err
	}
	wire.Type = "sk-" + wire.Type + "@openssh.com"
	return ssh.ParsePublicKey(append(ssh.Marshal(wire), ssh.Marshal(struct{ Application string }{key.Application})...))
}

// MarshalPublic returns a file from which [ParsePublic] gets the same key: an
// OpenSSH line for sshsig, and otherwise PEM.
func MarshalPublic(key format.Key) ([]byte, error) {
	var text []byte
	switch key.Scheme {
	case format.SchemeSSH:
		public, err := toSSH(key)
		if err != nil {
			return nil, err
		}
		text = ssh.MarshalAuthorizedKey(public)
	case format.SchemeWebAuthn:
		headers := map[string]string{"Credential": key.Credential, "Origin": key.Origin, "RP-ID": key.RPID}
		text = pem.EncodeToMemory(&pem.Block{Type: pemPasskey, Headers: headers, Bytes: key.Public})
	default:
		text = pem.EncodeToMemory(&pem.Block{Type: pemPublic, Bytes: key.Public})
	}
	if again, err := ParsePublic(text); err != nil || !reflect.DeepEqual(again, key) {
		return nil, fmt.Errorf("key %s is not a well-formed key of the scheme %.40q", key.ID().Short(), key.Scheme)
	}
	return text, nil
}
