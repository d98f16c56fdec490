package service

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are open to anyone who can reach the port, so no label holds a name or an id.
type metrics struct {
	promauto.Factory
	handler  http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	expiry   *prometheus.GaugeVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := &metrics{Factory: promauto.With(registry), handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	m.requests = m.NewCounterVec(prometheus.CounterOpts{Name: "countersign_requests_total", Help: "Requests, by route and HTTP status."}, []string{"route", "status"})
	m.seconds = m.NewHistogramVec(prometheus.HistogramOpts{Name: "countersign_request_seconds", Help: "How long requests took."}, []string{"route"})
	m.expiry = m.NewGaugeVec(prometheus.GaugeOpts{
		Name: "countersign_certified_until_seconds", Help: "When the first holder of a role runs out of certificates, in Unix time. The authority counts everyone, and another service its own keys.",
	}, []string{"role"})
	m.NewGaugeFunc(prometheus.GaugeOpts{Name: "countersign_ready", Help: "1 if the service is ready."}, func() float64 {
		if s.notReady() != nil {
			return 0
		}
		return 1
	})
	return m
}
