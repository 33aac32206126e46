package manager

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	passes      *prometheus.CounterVec
	passSeconds prometheus.Histogram
	syncs       prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, m *Manager) metrics {
	factory := promauto.With(registry)
	gauge := func(name, help string, read func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("stackop_ready", "Whether this replica can take on work.", func() int {
		if m.Ready() != nil {
			return 0
		}
		return 1
	})
	gauge("stackop_controllers", "Live replicas, as this one sees them.", func() int { return len(m.members.Live()) })
	gauge("stackop_queue_depth", "Objects that wait for a worker.", func() (depth int) {
		for _, c := range m.controllers {
			depth += c.queue.ready.Len()
		}
		return depth
	})

	passes := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "stackop_reconciles_total", Help: "Passes over an object.",
	}, []string{"outcome"})
	// A counter that is born at 1 shows no increase.
	passes.WithLabelValues("ok")
	passes.WithLabelValues("error")
	return metrics{
		passes: passes,
		passSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "stackop_reconcile_duration_seconds", Help: "Time that a pass took.",
			Buckets: prometheus.ExponentialBuckets(0.002, 4, 8),
		}),
		syncs: factory.NewCounter(prometheus.CounterOpts{
			Name: "stackop_full_lists_total", Help: "Times that every config was listed.",
		}),
	}
}

func (m metrics) observePass(took time.Duration, err error) {
	outcome := "ok"
	if err != nil {
		outcome = "error"
	}
	m.passes.WithLabelValues(outcome).Inc()
	m.passSeconds.Observe(took.Seconds())
}
