package stack

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/apply"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// metrics count what this replica has done to stacks.
type metrics struct {
	rollouts, writes, notifications *prometheus.CounterVec
	conflicts, corrections          prometheus.Counter
	rolloutSeconds                  prometheus.Histogram
	// stackWrites has a series only for the stacks that this replica works on.
	stackWrites *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m := &metrics{
		rollouts:      counters("stackop_rollouts_total", "Revisions by how they ended.", "result"),
		writes:        counters("stackop_service_writes_total", "Writes to services, by their purpose.", "purpose"),
		stackWrites:   counters("stackop_stack_writes_total", "Writes to the swarm, to objects of any type.", "stack"),
		notifications: counters("stackop_notifications_total", "Attempts to call the webhook.", "outcome"),
		conflicts:     counter("stackop_conflicts_total", "Writes that met another writer's, and were planned again."),
		corrections:   counter("stackop_drift_corrections_total", "Writes that corrected drift."),
		rolloutSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "stackop_rollout_duration_seconds", Help: "Time from the start of a rollout to its end.",
			Buckets: prometheus.ExponentialBuckets(0.25, 4, 8),
		}),
	}
	// A counter that is born at 1 shows no increase.
	for _, result := range []v1alpha1.Phase{
		v1alpha1.PhaseReady, v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseSuperseded,
	} {
		m.rollouts.WithLabelValues(string(result))
	}
	m.notifications.WithLabelValues("ok")
	m.notifications.WithLabelValues("error")
	return m
}

func (m *metrics) countNotification(err error) {
	outcome := "ok"
	if err != nil {
		outcome = "error"
	}
	m.notifications.WithLabelValues(outcome).Inc()
}

func (m *metrics) countStackWrites(stack string, writes int) {
	m.stackWrites.WithLabelValues(stack).Add(float64(writes))
}

func (m *metrics) countWrites(report apply.Report) {
	m.conflicts.Add(float64(report.Conflicts))
	for ref, outcome := range report.Outcomes {
		if ref.Type != engine.TypeService || outcome.Error != "" {
			continue
		}
		m.writes.WithLabelValues(string(outcome.Purpose)).Inc()
		if outcome.Purpose == op.ForDrift {
			m.corrections.Inc()
		}
	}
}

func (m *metrics) countEndedRollouts(before, after *v1alpha1.StackStatus) {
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
		isNew := revision.Number > before.Marks.Revision &&
			(before.Marks.Revision > 0 || revision.Number == after.Marks.Revision)
		if (isNew || revision.Number == inFlight) && !revision.Phase.InFlight() {
			m.rollouts.WithLabelValues(string(revision.Phase)).Inc()
		}
	}
}
