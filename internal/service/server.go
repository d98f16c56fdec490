// Package service runs a home's authority, gateway or probe over HTTP.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/transport/secure"
	"github.com/countersign/countersign/internal/transport/wire"
)

var defaultPorts = map[string]string{wire.Authority: "7420", wire.Gateway: "7421", wire.Probe: "7422"}

// tick is how soon a service notices a new key, or that it is no longer ready.
const tick = 2 * time.Second

// A Server is one service, listening. Add to it with [Server.Handle] and
// [Server.Go], and then call [Server.Run].
type Server struct {
	Home *home.Home
	Log  *slog.Logger
	// URL is where others reach the service, and Address where it listens.
	URL, Address string

	config   home.Serve
	listener net.Listener
	tls      *tls.Config
	mux      *http.ServeMux
	door     *door
	load     *load
	metrics  *metrics
	tasks    []func(context.Context)
	// upkeep runs at the start and at each tick, and says whether the service is ready.
	upkeep  func(context.Context) error
	trouble atomic.Pointer[error]
}

// listen opens a service's port as the home's configuration says.
func listen(service string, h *home.Home, log *slog.Logger) (_ *Server, err error) {
	s := &Server{Home: h, Log: log.With("service", service), config: h.Config.Serve, mux: http.NewServeMux(), load: newLoad()}
	c := &s.config
	host, port, err := net.SplitHostPort(cmp.Or(c.Listen, "127.0.0.1:"+defaultPorts[service]))
	if err != nil {
		return nil, attest.BadInput.Errorf("the address to listen on is HOST:PORT, such as 127.0.0.1:7420: %v", err)
	}
	if s.tls, err = s.tlsConfig(); err != nil {
		return nil, err
	}
	if err := s.checkExposure(service, host); err != nil {
		return nil, err
	}
	if s.listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(host, port)); err != nil {
		return nil, err
	}
	s.Address = s.listener.Addr().String()
	scheme := map[bool]string{true: "http://", false: "https://"}[s.tls == nil]
	s.URL = cmp.Or(c.URL, scheme+net.JoinHostPort(cmp.Or(host, "localhost"), strconv.Itoa(s.listener.Addr().(*net.TCPAddr).Port)))
	s.door, s.metrics = newDoor(cmp.Or(c.Rate, defaultRate), h.Now), newMetrics(s)
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.mux.HandleFunc("GET /readyz", s.readiness)
	s.mux.Handle("GET /metrics", s.metrics.handler)
	return s, nil
}

func (s *Server) checkExposure(service, host string) error {
	switch c := s.config; {
	case !secure.Loopback(host) && s.tls == nil && !c.Proxied:
		return attest.BadInput.Errorf("%s can be reached from other machines, so it needs --tls-cert and --tls-key, or --proxied if a proxy in front of it ends TLS", c.Listen)
	case c.Rate < 0:
		return attest.BadInput.Errorf("the rate is a number of requests a second, above zero")
	case c.URL != "":
		return wire.CheckURL(c.URL)
	case c.Proxied || service != wire.Authority && (host == "" || net.ParseIP(host).IsUnspecified()):
		return attest.BadInput.Errorf("say with --url where others reach this %s", service)
	}
	return nil
}

// Handle serves more than the API, such as the approvers' inbox. The handler
// must authenticate its own callers.
func (s *Server) Handle(pattern string, h http.Handler) { s.mux.Handle(pattern, h) }

// Go runs a task beside the service. The task must return when ctx ends.
func (s *Server) Go(task func(ctx context.Context)) { s.tasks = append(s.tasks, task) }

// every calls f until ctx ends, with a pause before each call.
func every(ctx context.Context, pause time.Duration, f func(context.Context)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			f(ctx)
		}
	}
}

// drain is how long a stopping service waits for the requests that it has begun.
const drain = 2 * time.Minute

// Run serves until ctx ends, and then finishes what it has begun. It calls
// started once it has made its first attempt to be ready.
func (s *Server) Run(ctx context.Context, started func()) error {
	// A service's own heap is a few megabytes, so the collector would run hundreds of
	// times a second. It counts this too, which is never touched and so takes no memory.
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	server := &http.Server{
		Handler: s.mux, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn), MaxHeaderBytes: 32 << 10, TLSConfig: s.tls,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	s.keepUp(ctx)
	failed := make(chan error, 1)
	go func() {
		if s.tls == nil {
			failed <- server.Serve(s.listener)
		} else {
			failed <- server.ServeTLS(s.listener, "", "")
		}
	}()
	s.Log.Info("listening", "address", s.Address, "url", s.URL)
	started()
	tasks.Go(func() { every(ctx, tick, s.keepUp) })
	for _, task := range s.tasks {
		tasks.Go(func() { task(ctx) })
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.Log.Info("stopping")
	patience, giveUp := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer giveUp()
	return errors.Join(server.Shutdown(patience), server.Close())
}

// keepUp runs the upkeep, and logs only what has changed.
func (s *Server) keepUp(ctx context.Context) {
	if err := s.Home.Reload(); err != nil {
		s.Log.Warn("a new key cannot be read", "error", err)
	}
	err := s.upkeep(ctx)
	switch last := s.trouble.Swap(&err); {
	case ctx.Err() != nil:
	case err == nil && (last == nil || *last != nil):
		s.Log.Info("ready")
	case err != nil && (last == nil || *last == nil || (*last).Error() != err.Error()):
		s.Log.Warn("not ready", "reason", attest.ReasonOf(err), "error", err)
	}
}

func (s *Server) notReady() error {
	if err := s.trouble.Load(); err != nil {
		return *err
	}
	return attest.Unavailable.Errorf("it is starting")
}

// readiness tells anyone the reason's code. The sentence is in the log.
func (s *Server) readiness(w http.ResponseWriter, _ *http.Request) {
	if err := s.notReady(); err != nil {
		http.Error(w, string(attest.ReasonOf(err)), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}
