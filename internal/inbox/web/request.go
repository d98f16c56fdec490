package web

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

// A request is one being answered.
type request struct {
	*inbox
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context

	// These are set once someone is signed in.
	me      *signed.Certificate
	session api.Watcher
	client  *client.Client
	beat    string // the pulse, from before anything else was read
}

func (q *request) static() error {
	data, err := files.ReadFile("static/" + q.r.PathValue("name"))
	if err != nil {
		return attest.NotFound.Errorf("there is no such file")
	}
	q.w.Header().Set("Cache-Control", "no-cache")
	q.w.Header().Set("ETag", `"`+format.Sum(data).Hex()+`"`)
	http.ServeContent(q.w, q.r, q.r.PathValue("name"), time.Time{}, bytes.NewReader(data))
	return nil
}

// reply answers the script.
func (q *request) reply(status int, v any) error {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		q.send(status, "application/json", data)
	}
	return err
}

func (q *request) send(status int, contentType string, body []byte) {
	q.w.Header().Set("Content-Type", contentType)
	q.w.WriteHeader(status)
	_, _ = q.w.Write(body) // the browser has gone
}

// done tells the script where to go, or with no path to load the page again.
func (q *request) done(path string) error {
	return q.reply(http.StatusOK, map[string]string{"location": path})
}

// bytes returns a field of the form that the script encoded, or nil.
func (q *request) bytes(name string) []byte {
	data, err := base64.StdEncoding.DecodeString(q.r.PostForm.Get(name))
	if err != nil {
		return nil
	}
	return data
}

// A signedOut is why a request has no session.
type signedOut struct{ why string }

func (signedOut) Error() string { return "you are signed out: load the page again, and sign in" }

func (q *request) fail(err error) {
	status, title := http.StatusForbidden, "That is not allowed"
	out, isOut := errors.AsType[signedOut](err)
	switch reason := attest.ReasonOf(err); {
	case isOut:
		status = http.StatusUnauthorized
	case reason == attest.Unavailable:
		// The cause can name the database's host, and anyone may have asked.
		q.Log.ErrorContext(q.ctx, "inbox", "error", err)
		status, title, err = http.StatusServiceUnavailable, "The authority is unavailable", attest.Unavailable.Errorf("the authority cannot answer just now, and its log says why: try again")
	case reason == attest.NotFound:
		status, title = http.StatusNotFound, "Nothing is here"
	case attest.KindOf(err) == attest.Mistaken:
		status, title = http.StatusBadRequest, "That cannot be read"
	}
	switch {
	case q.r.Method == http.MethodPost && q.r.Header.Get("Sec-Fetch-Mode") != "navigate":
		failure := api.AsError(err)
		failure.Message = visible.Line(sentence(failure.Message))
		err = q.reply(status, failure)
	case isOut:
		err = q.render(status, "sign-in", "Sign in", out.why)
	default:
		err = q.render(status, "error", title, err.Error())
	}
	if err != nil {
		q.Log.ErrorContext(q.ctx, "inbox", "error", err)
		http.Error(q.w, "the page could not be rendered", http.StatusInternalServerError)
	}
}

// cookie returns a cookie of this deployment, since all ports of localhost
// share theirs. It is Lax so that a link in a notification opens signed in.
func (q *request) cookie(name string) *http.Cookie {
	c := &http.Cookie{Name: "countersign-" + name + "-" + q.Root.Short(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	c.Secure = strings.HasPrefix(q.Origin.String(), "https:")
	if c.Secure {
		c.Name = "__Host-" + c.Name
	}
	return c
}

// setToken has the browser keep a token, or with a negative life forget it.
func (q *request) setToken(name, token string, life time.Duration) {
	c := q.cookie(name)
	c.Value, c.MaxAge = token, int(life/time.Second)
	http.SetCookie(q.w, c)
}

func (q *request) token(name string) string {
	c, err := q.r.Cookie(q.cookie(name).Name)
	if err != nil {
		return ""
	}
	return c.Value
}

// The kinds of token. Each has a folder of memos, and the first two a cookie.
const (
	sessionToken    = "session"
	enrolmentToken  = "enrolment"
	invitationToken = "invitation"
	challengeToken  = "challenge"
)

const memoFolder = "inbox/v1/"

// memoName holds only a token's digest, so that a backup signs nobody in.
func memoName(kind, token string) string {
	return memoFolder + kind + "/" + format.Sum([]byte(token)).Hex()
}

// memos runs one call at a time. Anyone can cause one, and so a flood of them
// holds only one place in the ledger's queue.
func (q *request) memos(fn func(api.Memos) error) error {
	q.turn.Lock()
	defer q.turn.Unlock()
	return q.Authority.Memos(q.ctx, fn)
}

// recall reads the memo of a token, and reports whether there is one.
func (q *request) recall(kind, token string, v any) (found bool, err error) {
	if token != "" {
		err = q.memos(func(m api.Memos) error {
			found = m.Memo(memoName(kind, token), v)
			return nil
		})
	}
	return found && err == nil, err
}
