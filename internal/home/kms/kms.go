// Package kms signs with a key that stays in a key management service. It
// speaks Sigstore's plugin protocol: the key SCHEME://NAME is served by a
// program on PATH called sigstore-kms-SCHEME, which is run once for each call.
package kms

import (
	"bytes"
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/scheme"
)

// Timeout is how long a plugin has for one call.
const Timeout = 10 * time.Second

// A Reference names a key in a KMS.
type Reference string

// A scheme becomes part of a program's name, so it has no slash. One letter is a drive.
var reference = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_+.-]+://[^\r\n]+$`)

// IsReference reports whether text names a key in a KMS, and so not a file.
func IsReference(text string) bool { return reference.MatchString(text) }

// Parse reads a reference.
func Parse(text string) (Reference, error) {
	if text = strings.TrimSpace(text); !IsReference(text) {
		return "", attest.BadInput.Errorf("a key in a KMS is named SCHEME://NAME, on one line, where sigstore-kms-SCHEME is a program on PATH")
	}
	return Reference(text), nil
}

// Plugin returns the name of the program that serves the key. Messages give
// only this, since the rest of a reference may hold a PIN.
func (r Reference) Plugin() string {
	name, _, _ := strings.Cut(string(r), "://")
	return "sigstore-kms-" + name
}

// Fetch asks the KMS for the key's public half.
func (r Reference) Fetch(ctx context.Context) (*Key, error) {
	reply, err := r.call(ctx, crypto.SHA256, nil, &common.MethodArgs{
		MethodName: common.PublicKeyMethodName, PublicKey: &common.PublicKeyArgs{PublicKeyOptions: new(common.PublicKeyOptions)},
	})
	if err == nil && reply.PublicKey == nil {
		err = errors.New("its reply has none")
	}
	if err != nil {
		return nil, failure{attest.Unavailable.Errorf("%s gave no public key: %v", r.Plugin(), err), err}
	}
	public, err := keyfile.ParsePublic(reply.PublicKey.PublicKeyPEM)
	if err != nil {
		return nil, fmt.Errorf("the key that %s gave: %w", r.Plugin(), err)
	}
	return &Key{r, public}, nil
}

// A Key is a reference, and the public key that its signatures must fit.
type Key struct {
	Reference
	Public format.Key
}

// KeyID implements [attest.Signer].
func (k *Key) KeyID() attest.ID { return k.Public.ID() }

// Sign implements [attest.Signer].
func (k *Key) Sign(message []byte) ([]byte, error) {
	return k.SignContext(context.Background(), message)
}

// SignContext returns a signature that it has verified. Every error is [attest.Unavailable].
func (k *Key) SignContext(ctx context.Context, message []byte) ([]byte, error) {
	var hash crypto.Hash // Ed25519 signs the message itself
	if k.Public.Scheme == format.SchemeP256 {
		hash = crypto.SHA256
	}
	reply, err := k.call(ctx, hash, message, &common.MethodArgs{
		MethodName: common.SignMessageMethodName, SignMessage: &common.SignMessageArgs{SignOptions: new(common.SignOptions)},
	})
	switch {
	case err != nil:
	case reply.SignMessage == nil:
		err = errors.New("its reply has no signature")
	case !scheme.Verifier(k.Public, "").Verify(message, reply.SignMessage.Signature):
		err = errors.New("its signature is not by that key: if the KMS has rotated it, name the old version or certify the new one")
	default:
		return reply.SignMessage.Signature, nil
	}
	return nil, failure{attest.Unavailable.Errorf("%s did not sign with the key %s: %v", k.Plugin(), k.KeyID().Short(), err), err}
}

// A failure is what a caller is told, with its cause.
type failure struct{ told, cause error }

func (f failure) Error() string   { return f.told.Error() }
func (f failure) Unwrap() []error { return []error{f.told, f.cause} }

// Failed reports whether err comes from a plugin that this process called.
func Failed(err error) bool { return errors.As(err, new(failure)) }

// A complaint is the error in a plugin's reply.
type complaint string

func (c complaint) Error() string { return fmt.Sprintf("it says %.300q", string(c)) }

// The protocol has no kinds of error, so only its words tell a refusal from an outage.
var denial = regexp.MustCompile(`(?i)denied|forbidden|(un|not )auth(ori[sz]|enticat)ed`)

// Denied reports whether err shows that this process may not use a key: it has
// no plugin, or the KMS said no. A KMS that is slow or down shows nothing.
func Denied(err error) bool {
	said, _ := errors.AsType[complaint](err)
	return errors.Is(err, exec.ErrNotFound) || denial.MatchString(string(said))
}

// call runs the plugin. Sigstore's own client is not used, because it waits
// for ever on a child that a killed plugin leaves, and panics on an empty reply.
func (r Reference) call(ctx context.Context, hash crypto.Hash, message []byte, method *common.MethodArgs) (*common.PluginResp, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	_, name, _ := strings.Cut(string(r), "://")
	arguments, err := json.Marshal(common.PluginArgs{MethodArgs: method, InitOptions: &common.InitOptions{
		CtxDeadline: &deadline, ProtocolVersion: common.ProtocolVersion, KeyResourceID: name, HashFunc: hash, RPCOptions: new(common.RPCOptions),
	}})
	if err != nil {
		return nil, err
	}
	var stdout bounded
	cmd := exec.CommandContext(ctx, r.Plugin(), common.ProtocolVersion, string(arguments)) //nolint:gosec // the operator named the plugin
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = bytes.NewReader(message), &stdout, time.Second
	cmd.Stderr = struct{ io.Writer }{os.Stderr} // through a pipe, so that no child of its holds ours open
	ran := cmd.Run()
	reply := new(common.PluginResp)
	// The protocol ignores the exit status if there is a reply.
	switch unread := json.Unmarshal(stdout.data, reply); {
	case unread == nil && reply.ErrorMessage == "":
		return reply, nil
	case unread == nil:
		return nil, complaint(reply.ErrorMessage)
	case ctx.Err() != nil:
		return nil, errors.New("it did not answer in time")
	case ran != nil:
		return nil, ran
	}
	return nil, errors.New("its reply is not in the plugin protocol")
}

// bounded keeps a reply, unless that is longer than any key or signature.
type bounded struct{ data []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > format.MaxKeyFile {
		return 0, format.OverLimit("its reply", format.MaxKeyFile, "bytes")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
