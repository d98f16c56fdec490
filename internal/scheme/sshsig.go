package scheme

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/binary"
	"math/big"
	"slices"

	"golang.org/x/crypto/ssh"
)

const sshMagic = "SSHSIG"

// sshWebAuthn is what a FIDO key's signature is called when a browser made it.
const sshWebAuthn = "webauthn-" + ssh.KeyAlgoSKECDSA256

// verifySSH checks what "ssh-keygen -Y sign" writes, without its armor. The
// key inside the blob is ignored in favour of the certified one.
func (v verifier) verifySSH(key crypto.PublicKey, namespace string, message, blob []byte) bool {
	var outer struct {
		Version                        uint32
		Key, Namespace, Reserved, Hash string
		Signature                      []byte
	}
	var sig ssh.Signature
	blob, ok := bytes.CutPrefix(blob, []byte(sshMagic))
	if !ok || ssh.Unmarshal(blob, &outer) != nil || ssh.Unmarshal(outer.Signature, &sig) != nil ||
		outer.Version != 1 || outer.Namespace != namespace {
		return false
	}
	var digest []byte
	switch outer.Hash {
	case "sha256":
		digest = sum(message)
	case "sha512":
		long := sha512.Sum512(message)
		digest = long[:]
	default:
		return false
	}
	signed := append([]byte(sshMagic), ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Digest                    []byte
	}{namespace, "", outer.Hash, digest})...)

	plain, fido := ssh.KeyAlgoED25519, ssh.KeyAlgoSKED25519
	p256, isP256 := key.(*ecdsa.PublicKey)
	if isP256 {
		plain, fido = ssh.KeyAlgoECDSA256, ssh.KeyAlgoSKECDSA256
	}
	if v.application == "" {
		ok = sig.Format == plain && len(sig.Rest) == 0
	} else {
		signed, ok = v.fidoSigned(signed, sig)
		ok = ok && (sig.Format == fido || isP256 && sig.Format == sshWebAuthn)
	}
	if !isP256 {
		return ok && ed25519.Verify(key.(ed25519.PublicKey), signed, sig.Blob)
	}
	var rs struct{ R, S *big.Int }
	return ok && ssh.Unmarshal(sig.Blob, &rs) == nil && verifyECDSA(p256, signed, rs.R, rs.S)
}

// fidoSigned returns the bytes that a FIDO key signs when asked to sign data,
// if its flags show the presence that v requires. ssh-keygen only logs them.
func (v verifier) fidoSigned(data []byte, sig ssh.Signature) ([]byte, bool) {
	var auth struct {
		Flags   byte
		Counter uint32
		Rest    []byte `ssh:"rest"`
	}
	var web struct {
		Origin                 string
		ClientData, Extensions []byte
	}
	if ssh.Unmarshal(sig.Rest, &auth) != nil || !v.present(auth.Flags) {
		return nil, false
	}
	ok := len(auth.Rest) == 0
	if sig.Format == sshWebAuthn {
		ok = ssh.Unmarshal(auth.Rest, &web) == nil && clientDataIs(web.ClientData, data, web.Origin)
		data = web.ClientData
	}
	counter := binary.BigEndian.AppendUint32(nil, auth.Counter)
	return slices.Concat(sum(v.application), []byte{auth.Flags}, counter, web.Extensions, sum(data)), ok
}
