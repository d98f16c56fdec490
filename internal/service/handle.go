package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/wire"
)

// handle serves a route. The caller is nil only if the route is public.
func handle[In, Out any](s *Server, route *wire.Route, answer func(ctx context.Context, caller *format.Certificate, in *In) (Out, error)) {
	s.mux.HandleFunc(route.Pattern(), func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(r.Context(), route.Timeout)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(start.Add(route.Timeout + time.Minute)) // net/http's writers all have one
		var reply []byte
		in := new(In)
		caller, digest, done, err := s.letIn(ctx, r, route)
		if err == nil {
			defer done()
			err = s.unlessShutOut(ctx, caller, receive(w, r, route, digest, in))
		}
		if err == nil {
			var out Out
			if out, err = answer(ctx, caller, in); err == nil {
				reply, err = wire.Encode(out)
			}
		}
		if len(reply) > format.MaxPacket {
			err = format.OverLimit("the reply", format.MaxPacket, "bytes")
		}
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			err = attest.Unavailable.Errorf("the %s did not finish in time: %v", route.Service, err)
		}
		status := respond(w, reply, err)
		s.account(ctx, route, caller, in, status, err, time.Since(start))
	})
}

// letIn authenticates a request, and waits until there is room for its body,
// which must have the digest. Unless it fails, done gives that room back.
func (s *Server) letIn(ctx context.Context, r *http.Request, route *wire.Route) (caller *format.Certificate, digest attest.ID, done func(), err error) {
	if route.Public {
		return nil, "", func() {}, s.door.admitStranger(r)
	}
	caller, digest, err = s.door.admit(ctx, r, route)
	if err != nil {
		return nil, "", nil, err
	}
	size := r.ContentLength
	if size < 0 || size > int64(route.Limit) {
		size = int64(route.Limit)
	}
	done, err = s.load.take(ctx, caller.Key.ID(), route, size)
	return caller, digest, done, err
}

// receive reads a request's body into in.
func receive(w http.ResponseWriter, r *http.Request, route *wire.Route, digest attest.ID, in any) error {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(route.Timeout)) // a large body may take that long
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), int64(route.Limit), largeBytes/2)) + bytes.MinRead)
	_, err := body.ReadFrom(io.LimitReader(r.Body, int64(route.Limit)+1))
	switch {
	case err != nil:
		return attest.Unavailable.Errorf("the request was cut short: %v", err)
	case body.Len() > route.Limit:
		return format.OverLimit("the request", route.Limit, "bytes")
	case !route.Public && format.Sum(body.Bytes()) != digest:
		return unauthenticated(attest.SignatureInvalid.Errorf("the body is not the one that was signed"))
	}
	if err := wire.Decode(body.Bytes(), in, json.RejectUnknownMembers(true)); err != nil {
		return attest.BadInput.Errorf("the body does not fit %s: %v", route.Path(), err)
	}
	return nil
}

// unlessShutOut returns the error of a request that has had no effect. The door
// may have gone by a recent view, so a caller who has been revoked since is told that instead.
func (s *Server) unlessShutOut(ctx context.Context, caller *format.Certificate, err error) error {
	if caller == nil || err == nil {
		return err
	}
	if _, shutOut := s.door.identify(ctx, wire.Caller, caller.Key.ID(), s.Home.Config.Root); shutOut != nil {
		return unauthenticated(shutOut)
	}
	return err
}

func respond(w http.ResponseWriter, reply []byte, err error) (status int) {
	if status = statusOf(err); err != nil {
		reply, _ = wire.Encode(api.AsError(err)) // it holds only strings
	}
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(reply)))
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	switch status {
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", "Countersign")
	case http.StatusTooManyRequests:
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_, _ = w.Write(reply) // the caller has left
	return status
}

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	switch attest.ReasonOf(err) {
	case "":
		return http.StatusOK
	case attest.BadInput:
		return http.StatusBadRequest
	case attest.NotFound:
		return http.StatusNotFound
	case attest.TooLarge:
		return http.StatusRequestEntityTooLarge
	case attest.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusConflict
}

// account logs and counts a request. A refusal's sentence can quote an argument
// or a target's reply, so only its code is logged.
func (s *Server) account(ctx context.Context, route *wire.Route, caller *format.Certificate, in any, status int, err error, took time.Duration) {
	s.metrics.requests.WithLabelValues(route.Name, strconv.Itoa(status)).Inc()
	s.metrics.seconds.WithLabelValues(route.Name).Observe(took.Seconds())
	level, attrs := slog.LevelInfo, []any{"route", route.Name, "status", status, "ms", took.Milliseconds()}
	if caller != nil {
		attrs = append(attrs, "caller", caller.Principal)
	}
	if a, ok := in.(*wire.Action); ok && a.Action != "" {
		attrs = append(attrs, "action", a.Action)
	}
	if err != nil {
		attrs = append(attrs, "reason", attest.ReasonOf(err))
	} else if route == wire.Journal || route == wire.Unsettled || route == wire.Announce || route == wire.Status || route == wire.Roster || route == wire.Roots {
		level = slog.LevelDebug // these are polled
	}
	s.Log.Log(ctx, level, "request", attrs...)
}
