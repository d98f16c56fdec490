package keyfile

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/keys"
)

// Signer signs with key in the scheme that its certificate names. The empty
// scheme is the key's plain one.
func Signer(key crypto.Signer, scheme string) (attest.Signer, error) {
	plain, err := plainKey(key.Public())
	if err != nil {
		return nil, err
	}
	switch scheme {
	case "", plain.Scheme:
		return keys.NewSigner(key)
	case format.SchemeSSH:
		inner, err := ssh.NewSignerFromSigner(key)
		return sshSigner{inner, plain.ID()}, err
	}
	return nil, fmt.Errorf("this %s key cannot sign in the scheme %.40q", plain.Scheme, scheme)
}

// An sshSigner makes what "ssh-keygen -Y sign" does, without the armor.
type sshSigner struct {
	inner ssh.Signer
	id    attest.ID
}

func (s sshSigner) KeyID() attest.ID { return s.id }

func (s sshSigner) Sign(message []byte) ([]byte, error) {
	sig, err := sshsig.Sign(bytes.NewReader(message), s.inner, sshsig.HashSHA512, format.SSHNamespace)
	if err != nil {
		return nil, err
	}
	return sig.Marshal(), nil
}

// Dearmor returns the signature in a file that "ssh-keygen -Y sign" wrote, as
// an envelope holds it. It does not verify it.
func Dearmor(data []byte) ([]byte, error) {
	text, err := textfile.ReadFrom(bytes.NewReader(data), "a signature", format.MaxKeyFile)
	if err != nil {
		return nil, err
	}
	blocks := pemBlocks(text, sshsig.PEMType)
	if len(blocks) != 1 {
		return nil, errors.New(`want one whole "SSH SIGNATURE" block: the .sig file that "ssh-keygen -Y sign" writes`)
	}
	var sig struct {
		Magic          [6]byte
		Version        uint32
		Key, Namespace string
		Rest           []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(blocks[0].Bytes, &sig) != nil || string(sig.Magic[:]) != "SSHSIG" {
		return nil, errors.New("the SSH signature is damaged")
	}
	if sig.Namespace != format.SSHNamespace {
		return nil, fmt.Errorf("the signature was made for the namespace %.40q: sign again with -n %s", sig.Namespace, format.SSHNamespace)
	}
	return blocks[0].Bytes, nil
}
