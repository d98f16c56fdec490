package web

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

const (
	sessionLife   = 12 * time.Hour
	challengeLife = 5 * time.Minute
)

// signedIn runs a handler as the session's key, which must still be certified.
func signedIn(handle func(*request) error) func(*request) error {
	return func(q *request) error {
		var key attest.ID
		if found, err := q.recall(sessionToken, q.token(sessionToken), &key); err != nil {
			return err
		} else if !found {
			return signedOut{}
		}
		view, err := q.directory.Sync(q.ctx)
		if err != nil {
			return err
		}
		if q.me, err = view.Certificate(key, format.At(q.Now())); err != nil {
			return signedOut{ended(err)}
		}
		q.session = q.Authority.WatchAs(key)
		q.client = &client.Client{Authority: q.session, Directory: q.directory, Now: q.Now}
		if q.beat, err = q.session.Pulse(q.ctx); err != nil {
			return err
		}
		return handle(q)
	}
}

// ended words why a passkey that the root once certified has no current certificate.
func ended(why error) string {
	return "Your passkey no longer counts: " + why.Error() + ". Ask whoever runs this service to let you in again."
}

func (q *request) pulse() error {
	q.send(http.StatusOK, "text/plain; charset=utf-8", []byte(q.beat))
	return nil
}

// ask has the script get a passkey's signature over a message, and send both
// back. With no credential, the person picks the passkey.
func (q *request) ask(message []byte, credential string) error {
	challenge := sha256.Sum256(message)
	id, err := base64.RawURLEncoding.DecodeString(credential)
	if err != nil {
		return err
	}
	return q.reply(http.StatusOK, map[string]any{"message": message, "challenge": challenge[:], "rpId": q.Origin.rpID(), "credential": id})
}

// assertion returns the script's answer as a signature of the webauthn scheme.
func (q *request) assertion() ([]byte, error) {
	return format.Marshal(format.Assertion{AuthenticatorData: q.bytes("authenticatorData"), ClientDataJSON: q.bytes("clientDataJSON"), Signature: q.bytes("signature")})
}

// A sign-in message cannot pass for a statement, which begins with "DSSEv1".
const signInFormat = "countersign-sign-in-v1 %d %s %x"

// signInMessage is authenticated and not stored, so that those who have yet to
// sign in can write nothing to the ledger.
func signInMessage(m api.Memos, expires format.Time, nonce string) []byte {
	const name, life = memoFolder + "secret", 365 * 24 * time.Hour
	var secret string
	if !m.Memo(name, &secret) {
		secret = format.Nonce()
		m.PutMemo(name, secret, m.Now().Add(life))
	}
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d %s", expires, nonce)
	return fmt.Appendf(nil, signInFormat, expires, nonce, mac.Sum(nil))
}

func (q *request) signInOptions() error {
	var message []byte
	err := q.memos(func(m api.Memos) error {
		message = signInMessage(m, m.Now().Add(challengeLife), format.Nonce())
		return nil
	})
	if err != nil {
		return err
	}
	return q.ask(message, "")
}

// spend uses up a sign-in message, if it is ours and fresh.
func spend(m api.Memos, message []byte) error {
	var expires format.Time
	var nonce string
	_, err := fmt.Fscanf(bytes.NewReader(message), signInFormat, &expires, &nonce, new([]byte))
	name := memoName(challengeToken, nonce)
	if err != nil || !hmac.Equal(message, signInMessage(m, expires, nonce)) || m.Now() >= expires || m.Memo(name, new(bool)) {
		return attest.Forbidden.Errorf("that attempt to sign in is too old, or has been used: try again")
	}
	m.PutMemo(name, true, expires.Add(format.Skew))
	return nil
}

func (q *request) signIn() error {
	message, token := q.bytes("message"), format.Nonce()
	approver, err := q.signer(message)
	if err != nil {
		return err
	}
	err = q.memos(func(m api.Memos) error {
		if err := spend(m, message); err != nil {
			return err
		}
		m.PutMemo(memoName(sessionToken, token), approver.Key.ID(), m.Now().Add(sessionLife))
		return nil
	})
	if err != nil {
		return err
	}
	q.setToken(sessionToken, token, sessionLife)
	return q.done("")
}

// signer returns the approver whose passkey signed a message, with a PIN or a biometric.
func (q *request) signer(message []byte) (*signed.Certificate, error) {
	signature, err := q.assertion()
	if err != nil {
		return nil, err
	}
	view, err := q.directory.Sync(q.ctx)
	if err != nil {
		return nil, err
	}
	credential := base64.RawURLEncoding.EncodeToString(q.bytes("credential"))
	signedIt := func(c *signed.Certificate) bool {
		return c.Key.Origin == q.Origin.String() && c.Key.Credential == credential && c.Verifier(format.PresenceVerified).Verify(message, signature)
	}
	err = attest.Forbidden.Errorf("that passkey cannot sign in: the root has yet to certify it, or it did not check a PIN or biometric")
	for _, key := range view.Keys() {
		if view.RoleOf(key) != format.RoleApprover || !slices.ContainsFunc(view.Certificates(view.Roots(), key), signedIt) {
			continue
		}
		approver, why := view.Certificate(key, format.At(q.Now()))
		if why == nil {
			return approver, nil
		}
		err = attest.Forbidden.Errorf("%s", ended(why))
	}
	return nil, err
}

func (q *request) signOut() error {
	err := q.memos(func(m api.Memos) error {
		m.DropMemo(memoName(sessionToken, q.token(sessionToken)))
		return nil
	})
	if err == nil {
		q.setToken(sessionToken, "", -time.Second)
		http.Redirect(q.w, q.r, Prefix, http.StatusSeeOther)
	}
	return err
}
