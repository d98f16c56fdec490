package keyfile

import (
	"bytes"
	"context"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// ErrNotInAgent says that no ssh-agent answers, or that it lacks the key.
var ErrNotInAgent = errors.New("no ssh-agent holds the key")

// How long an agent may take. A signature may wait for a PIN or a touch.
const (
	listTimeout = 15 * time.Second
	signTimeout = 5 * time.Minute
)

// AgentSigner signs through the ssh-agent at $SSH_AUTH_SOCK, and so with FIDO
// and PKCS#11 tokens too. It fails with [ErrNotInAgent] unless the key is there.
func AgentSigner(key format.Key) (attest.Signer, error) {
	if key.Scheme == format.SchemeWebAuthn {
		return nil, fmt.Errorf("%w: a passkey signs only in a browser", ErrNotInAgent)
	}
	public, err := toSSH(key)
	if err != nil {
		return nil, err
	}
	k := agentKey{socket: os.Getenv("SSH_AUTH_SOCK"), public: public}
	if err := k.find(); err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrNotInAgent, ssh.FingerprintSHA256(public), err)
	}
	if key.Scheme == format.SchemeSSH {
		return sshSigner{k, key.ID()}, nil
	}
	return plainAgentSigner{k, key.ID()}, nil
}

// InAgent returns the id of each key in the ssh-agent, or none if no agent answers.
func InAgent() (ids []attest.ID) {
	k := agentKey{socket: os.Getenv("SSH_AUTH_SOCK")}
	if k.socket == "" {
		return nil
	}
	_ = k.call(listTimeout, func(a agent.Agent) error {
		held, err := a.List()
		for _, entry := range held {
			public, ok := bareKey(entry).(ssh.CryptoPublicKey)
			if !ok {
				continue
			}
			if key, err := format.NewKey(public.CryptoPublicKey()); err == nil {
				ids = append(ids, key.ID())
			}
		}
		return err
	})
	return ids
}

// An agentKey is an [ssh.Signer] that connects anew for each signature, so it
// needs no closing.
type agentKey struct {
	socket string
	public ssh.PublicKey
	held   ssh.PublicKey // as the agent lists it, which is the only name that it answers to
}

func (k agentKey) call(timeout time.Duration, f func(agent.Agent) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	return f(agent.NewClient(conn))
}

func (k *agentKey) find() error {
	if k.socket == "" {
		return errors.New("SSH_AUTH_SOCK is not set")
	}
	return k.call(listTimeout, func(a agent.Agent) error {
		held, err := a.List()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(held, k.is)
		if i < 0 {
			return errors.New(`load it with "ssh-add"`)
		}
		k.held = held[i]
		return nil
	})
}

// is reports whether the agent's entry is this key, bare or in an SSH certificate.
func (k agentKey) is(entry *agent.Key) bool {
	public := bareKey(entry)
	return public != nil && bytes.Equal(public.Marshal(), k.public.Marshal())
}

// bareKey returns an entry's key without any SSH certificate, or nil if it cannot be read.
func bareKey(entry *agent.Key) ssh.PublicKey {
	public, err := ssh.ParsePublicKey(entry.Blob)
	if err != nil {
		return nil
	}
	if cert, ok := public.(*ssh.Certificate); ok {
		return cert.Key
	}
	return public
}

func (k agentKey) PublicKey() ssh.PublicKey { return k.public }

func (k agentKey) Sign(_ io.Reader, data []byte) (sig *ssh.Signature, _ error) {
	err := k.call(signTimeout, func(a agent.Agent) (err error) {
		sig, err = a.Sign(k.held, data)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("ssh-agent did not sign with %s (a token may want its PIN or a touch): %w", ssh.FingerprintSHA256(k.public), err)
	}
	// This also refuses a FIDO signature made without a touch, as verifiers will.
	if err := k.public.Verify(data, sig); err != nil {
		return nil, fmt.Errorf("ssh-agent's signature with %s would not count: %w", ssh.FingerprintSHA256(k.public), err)
	}
	return sig, nil
}

// A plainAgentSigner serves a key that was certified from its PEM form.
type plainAgentSigner struct {
	key agentKey
	id  attest.ID
}

func (s plainAgentSigner) KeyID() attest.ID { return s.id }

func (s plainAgentSigner) Sign(message []byte) ([]byte, error) {
	sig, err := s.key.Sign(nil, message)
	if err != nil {
		return nil, err
	}
	if sig.Format == ssh.KeyAlgoED25519 {
		return sig.Blob, nil
	}
	var rs struct{ R, S *big.Int }
	if err := ssh.Unmarshal(sig.Blob, &rs); err != nil {
		return nil, err
	}
	return asn1.Marshal(rs)
}
