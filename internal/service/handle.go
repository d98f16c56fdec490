package service

import (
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
		caller, err := s.receive(ctx, w, r, route, in)
		if err == nil {
			var out Out
			if out, err = answer(ctx, caller, in); err == nil {
				reply, err = wire.Encode(out)
			}
		}
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			err = attest.Unavailable.Errorf("the %s did not finish in time: %v", route.Service, err)
		}
		status := respond(w, reply, err)
		s.account(ctx, route, caller, in, status, err, time.Since(start))
	})
}

// receive authenticates a request, and reads its body into in.
func (s *Server) receive(ctx context.Context, w http.ResponseWriter, r *http.Request, route *wire.Route, in any) (caller *format.Certificate, err error) {
	var digest attest.ID
	if route.Public {
		err = s.door.admitStranger(r)
	} else {
		caller, digest, err = s.door.admit(ctx, r, route)
	}
	if err != nil {
		return nil, err
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(route.Timeout)) // a large body may take that long
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(route.Limit)+1))
	switch {
	case err != nil:
		return caller, attest.Unavailable.Errorf("the request was cut short: %v", err)
	case len(body) > route.Limit:
		return caller, format.OverLimit("the request", route.Limit, "bytes")
	case !route.Public && format.Sum(body) != digest:
		return caller, unauthenticated(attest.SignatureInvalid.Errorf("the body is not the one that was signed"))
	}
	if err := wire.Decode(body, in, json.RejectUnknownMembers(true)); err != nil {
		return caller, attest.BadInput.Errorf("the body does not fit %s: %v", route.Path(), err)
	}
	return caller, nil
}

func respond(w http.ResponseWriter, reply []byte, err error) (status int) {
	if status = statusOf(err); err != nil {
		reply, _ = wire.Encode(api.AsError(err)) // it holds only strings
	}
	h := w.Header()
	h.Set("Content-Type", "application/json")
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
