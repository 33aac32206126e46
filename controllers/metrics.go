package controllers

import (
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/reconcile"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// metrics are one replica's. A nil *metrics counts nothing.
type metrics struct {
	registry *prometheus.Registry

	rollouts, writes, calls, passes, notifications *prometheus.CounterVec
	conflicts, corrections, syncs                  prometheus.Counter
	callSeconds                                    *prometheus.HistogramVec
	passSeconds, rolloutSeconds                    prometheus.Histogram
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.CounterOpts { return prometheus.CounterOpts{Name: name, Help: help} }
	histogram := func(name, help string, from float64) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(from, 4, 8)}
	}
	m := &metrics{
		registry:       registry,
		rollouts:       factory.NewCounterVec(counter("stackop_rollouts_total", "Revisions by how they ended."), []string{"result"}),
		rolloutSeconds: factory.NewHistogram(histogram("stackop_rollout_duration_seconds", "Time from the start of a rollout to its end.", 0.25)),
		writes:         factory.NewCounterVec(counter("stackop_service_writes_total", "Writes to services, by their purpose."), []string{"purpose"}),
		conflicts:      factory.NewCounter(counter("stackop_conflicts_total", "Writes that met another writer's, and were planned again.")),
		corrections:    factory.NewCounter(counter("stackop_drift_corrections_total", "Writes that corrected drift.")),
		syncs:          factory.NewCounter(counter("stackop_full_lists_total", "Times that every config was listed.")),
		calls:          factory.NewCounterVec(counter("stackop_engine_calls_total", "Calls to the engine."), []string{"call", "outcome"}),
		callSeconds:    factory.NewHistogramVec(histogram("stackop_engine_call_duration_seconds", "Time that the engine took to answer.", 0.002), []string{"call"}),
		passes:         factory.NewCounterVec(counter("stackop_reconciles_total", "Passes over a stack."), []string{"outcome"}),
		passSeconds:    factory.NewHistogram(histogram("stackop_reconcile_duration_seconds", "Time that a pass took.", 0.002)),
		notifications:  factory.NewCounterVec(counter("stackop_notifications_total", "Attempts to call the webhook."), []string{"outcome"}),
	}
	// A counter that is born at 1 shows no increase.
	for _, result := range []v1alpha1.Phase{v1alpha1.PhaseReady, v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseSuperseded} {
		m.rollouts.WithLabelValues(string(result))
	}
	for _, outcome := range []string{"ok", "error"} {
		m.passes.WithLabelValues(outcome)
		m.notifications.WithLabelValues(outcome)
	}
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) observeCall(call string, took time.Duration, err error) {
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

func outcomeOf(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}

func (m *metrics) observePass(took time.Duration, err error) {
	if m != nil {
		m.passes.WithLabelValues(outcomeOf(err)).Inc()
		m.passSeconds.Observe(took.Seconds())
	}
}

func (m *metrics) countSync() {
	if m != nil {
		m.syncs.Inc()
	}
}

func (m *metrics) countNotification(err error) {
	if m != nil {
		m.notifications.WithLabelValues(outcomeOf(err)).Inc()
	}
}

func (m *metrics) count(result reconcile.Result) {
	if m == nil {
		return
	}
	m.conflicts.Add(float64(result.Conflicts))
	for ref, outcome := range result.Outcomes {
		if ref.Kind != plan.Service || outcome.Error != "" {
			continue
		}
		m.writes.WithLabelValues(string(outcome.Purpose)).Inc()
		if outcome.Purpose == plan.ForDrift {
			m.corrections.Inc()
		}
	}
	if result.After != nil {
		m.countEndings(result.Before, result.After)
	}
}

func (m *metrics) countEndings(before, after *v1alpha1.StackStatus) {
	if before == nil {
		before = &v1alpha1.StackStatus{}
	}
	inFlight := 0
	if r := before.Rollout; r != nil {
		inFlight = r.Revision
		if after.Rollout == nil || after.Rollout.Revision != inFlight {
			m.rolloutSeconds.Observe(after.Clock.Reading.Sub(r.Since).Seconds())
		}
	}
	for _, revision := range after.Revisions {
		// With no status before, the history was rebuilt, and only its newest part may be news.
		isNew := revision.Number > before.Marks.Revision && (before.Marks.Revision > 0 || revision.Number == after.Marks.Revision)
		if (isNew || revision.Number == inFlight) && !revision.Phase.InFlight() {
			m.rollouts.WithLabelValues(string(revision.Phase)).Inc()
		}
	}
}

// watch adds the gauges, which are read from the loop at each scrape.
func (m *metrics) watch(l *loop) { m.registry.MustRegister(gauges{l}) }

// gauges report only the stacks that this replica works on, so that a sum over replicas counts each once.
type gauges struct{ *loop }

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	buildGauge       = gauge("stackop_build_info", "The release that this replica runs.", "version")
	readyGauge       = gauge("stackop_ready", "Whether this replica can take on work.")
	controllersGauge = gauge("stackop_controllers", "Live replicas, as this one sees them.")
	queueGauge       = gauge("stackop_queue_depth", "Stacks that wait for a worker.")
	leasesGauge      = gauge("stackop_leases", "Services that this replica looks after.")
	outboxGauge      = gauge("stackop_notifications_pending", "Notifications that have not reached the webhook.")
	phaseGauge       = gauge("stackop_stack_phase", "1 for the phase that a stack is in.", "stack", "phase")
	revisionGauge    = gauge("stackop_stack_revision", "A stack's newest valid revision.", "stack")
	driftedGauge     = gauge("stackop_stack_drifted_services", "Services that differ from what was written to them.", "stack")
	unhealthyGauge   = gauge("stackop_stack_unhealthy_services", "Services that lack tasks, outside any rollout.", "stack")
	heldGauge        = gauge("stackop_stack_held_services", "Services that a person holds.", "stack")
)

// Describe implements prometheus.Collector.
func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		buildGauge, readyGauge, controllersGauge, queueGauge, leasesGauge, outboxGauge,
		phaseGauge, revisionGauge, driftedGauge, unhealthyGauge, heldGauge,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (g gauges) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	ready, leases, undelivered := 0, 0, 0
	// A replica that is cut off no longer knows how its stacks stand.
	if g.ready() == nil {
		ready = 1
		for stack, s := range g.standings() {
			leases, undelivered = leases+s.leases, undelivered+s.undelivered
			set(phaseGauge, 1, stack, string(s.phase))
			set(revisionGauge, s.revision, stack)
			set(driftedGauge, s.drifted, stack)
			set(unhealthyGauge, s.unhealthy, stack)
			set(heldGauge, s.held, stack)
		}
	}
	set(buildGauge, 1, g.Version)
	set(readyGauge, ready)
	set(controllersGauge, len(g.members.Live()))
	set(queueGauge, g.queue.Len())
	set(leasesGauge, leases)
	set(outboxGauge, undelivered)
}
