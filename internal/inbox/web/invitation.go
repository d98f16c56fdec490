package web

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// enrolmentLife is how long a passkey waits for the root, which may be offline.
const enrolmentLife = 30 * 24 * time.Hour

// An Invitation lets one person offer one passkey to the root. It grants nothing.
type Invitation struct {
	Name    string      `json:"name"`
	Expires format.Time `json:"expires"`
	Key     *format.Key `json:"key,omitempty"` // once it has been used
}

// Code is what the person tells whoever certifies the passkey, to show that it
// was they who used the link. Only the browser that enrolled is shown it.
func (i Invitation) Code() string {
	if i.Key == nil {
		return ""
	}
	digits := i.Key.ID().Hex()
	return fmt.Sprintf("%s-%s-%s-%s", digits[:4], digits[4:8], digits[8:12], digits[12:16])
}

const originMemo = memoFolder + "origin"

// Announce records where the inbox is served, for [Announced].
func Announce(ctx context.Context, a api.Embedded, o Origin) error {
	return a.Memos(ctx, func(m api.Memos) error {
		forever := m.Now().Add(10 * 365 * 24 * time.Hour)
		m.PutMemo(originMemo, o.String(), forever)
		m.PutMemo(api.LinkMemo, o.String()+actionsPath, forever)
		return nil
	})
}

// Announced returns where the inbox was last served, or "".
func Announced(ctx context.Context, a api.Embedded) (origin string, err error) {
	err = a.Memos(ctx, func(m api.Memos) error {
		m.Memo(originMemo, &origin)
		return nil
	})
	return origin, err
}

// Invite returns a link that works once.
func Invite(ctx context.Context, a api.Embedded, o Origin, name string, life time.Duration) (link string, i Invitation, err error) {
	token := format.Nonce()
	err = a.Memos(ctx, func(m api.Memos) error {
		i = Invitation{Name: name, Expires: m.Now().Add(life)}
		m.PutMemo(memoName(invitationToken, token), i, i.Expires)
		return nil
	})
	return o.Link("") + "invitation?token=" + token, i, err
}

// Invitations returns those that have not expired, the unused ones first.
func Invitations(ctx context.Context, a api.Embedded) (all []Invitation, err error) {
	err = eachInvitation(ctx, a, func(_ api.Memos, _ string, i Invitation) { all = append(all, i) })
	return all, err
}

// Withdraw ends a person's invitations, used or not, and returns how many there
// were. It revokes nothing that the root has certified.
func Withdraw(ctx context.Context, a api.Embedded, name string) (n int, err error) {
	err = eachInvitation(ctx, a, func(m api.Memos, memo string, i Invitation) {
		if i.Name == name {
			m.DropMemo(memo)
			n++
		}
	})
	return n, err
}

func eachInvitation(ctx context.Context, a api.Embedded, visit func(api.Memos, string, Invitation)) error {
	return a.Memos(ctx, func(m api.Memos) error {
		for _, memo := range append(m.MemoNames(memoFolder+invitationToken), m.MemoNames(memoFolder+enrolmentToken)...) {
			if i := (Invitation{}); m.Memo(memo, &i) {
				visit(m, memo, i)
			}
		}
		return nil
	})
}

var errNoInvitation = attest.NotFound.Errorf("this invitation has been used, or has expired: ask for a new one. If it was not you who used it, tell whoever invited you")

func (q *request) invitation() (i Invitation, _ error) {
	found, err := q.recall(invitationToken, q.r.FormValue("token"), &i)
	if err == nil && !found {
		err = errNoInvitation
	}
	return i, err
}

// invitationPage uses nothing up, since chat programs fetch the links that they show.
func (q *request) invitationPage() error {
	i, err := q.invitation()
	if err != nil {
		return err
	}
	return q.render(http.StatusOK, "invitation", "Create your passkey", struct {
		Invitation
		Token string
	}{i, q.r.FormValue("token")})
}

func (q *request) enrolmentOptions() error {
	i, err := q.invitation()
	if err != nil {
		return err
	}
	// A handle of its own keeps the new passkey from replacing one that is certified.
	// Nothing checks the challenge: the first sign-in shows that the key is held.
	handle := sha256.Sum256([]byte(format.Nonce()))
	return q.reply(http.StatusOK, map[string]any{"challenge": handle[:], "rpId": q.Origin.rpID(), "user": map[string]any{"id": handle[:], "name": i.Name}})
}

func (q *request) enrol() error {
	const longestCredential = 1023 // WebAuthn's own limit
	credential := q.bytes("credential")
	key := format.Key{
		Scheme: format.SchemeWebAuthn, Public: q.bytes("publicKey"),
		Credential: base64.RawURLEncoding.EncodeToString(credential), Origin: q.Origin.String(), RPID: q.Origin.rpID(),
	}
	if _, err := key.Parse(); err != nil || len(credential) == 0 || len(credential) > longestCredential {
		return attest.BadInput.Errorf("that authenticator made no Ed25519 or P-256 passkey: try another, with the same link")
	}
	token := format.Nonce()
	err := q.memos(func(m api.Memos) error {
		var i Invitation
		invitation := memoName(invitationToken, q.r.FormValue("token"))
		if !m.Memo(invitation, &i) {
			return errNoInvitation
		}
		m.DropMemo(invitation)
		i.Key, i.Expires = &key, m.Now().Add(enrolmentLife)
		m.PutMemo(memoName(enrolmentToken, token), i, i.Expires)
		return nil
	})
	if err != nil {
		return err
	}
	q.setToken(enrolmentToken, token, enrolmentLife)
	return q.done(Prefix + "enrolment")
}

func (q *request) enrolmentPage() error {
	var i Invitation
	if found, err := q.recall(enrolmentToken, q.token(enrolmentToken), &i); err != nil {
		return err
	} else if !found {
		return attest.NotFound.Errorf("no passkey from this browser waits for the root: sign in, or ask for a new invitation")
	}
	view, err := q.directory.Sync(q.ctx)
	if err != nil {
		return err
	}
	page := struct {
		Invitation
		Certified bool
		Ended     string
	}{Invitation: i}
	_, why := view.Certificate(i.Key.ID(), format.At(q.Now()))
	page.Certified = why == nil
	if why != nil && view.RoleOf(i.Key.ID()) != "" {
		page.Ended = ended(why)
	}
	return q.render(http.StatusOK, "enrolment", "Your passkey", page)
}
