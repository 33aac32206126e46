package controllers

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// metrics are those of the process as a whole. The manager and each controller add their own to the registry.
type metrics struct {
	registry    *prometheus.Registry
	calls       *prometheus.CounterVec
	callSeconds *prometheus.HistogramVec
}

func newMetrics(version string) metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "stackop_build_info", Help: "The release that this replica runs.",
		ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	return metrics{
		registry: registry,
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "stackop_engine_calls_total", Help: "Calls to the engine.",
		}, []string{"call", "outcome"}),
		callSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "stackop_engine_call_duration_seconds", Help: "Time that the engine took to answer.",
			Buckets: prometheus.ExponentialBuckets(0.002, 4, 8),
		}, []string{"call"}),
	}
}

func (m metrics) observeCall(call string, took time.Duration, err error) {
	outcome := "unknown"
	switch {
	case err == nil:
		outcome = "ok"
	case errors.Is(err, engine.ErrConflict):
		outcome = "conflict"
	case errors.Is(err, engine.ErrNotFound):
		outcome = "not_found"
	case errors.Is(err, engine.ErrRefused):
		outcome = "refused"
	}
	m.calls.WithLabelValues(call, outcome).Inc()
	m.callSeconds.WithLabelValues(call).Observe(took.Seconds())
}
