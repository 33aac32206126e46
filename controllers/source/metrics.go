package source

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
)

var (
	phases = []v1alpha1.Phase{
		v1alpha1.PhaseProgressing, v1alpha1.PhaseReady, v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid,
		sourceapi.PhaseSuspended,
	}
	stackStates = []sourceapi.StackState{
		sourceapi.StackReady, sourceapi.StackProgressing, sourceapi.StackWaiting, sourceapi.StackFailed,
		sourceapi.StackDegraded, sourceapi.StackInvalid, sourceapi.StackOutOfStep, sourceapi.StackContested,
		sourceapi.StackAwaiting, sourceapi.StackLeft,
	}
)

// metrics has gauges only for the Sources that this replica works on.
type metrics struct {
	phase, stacks, unreachable, forgeFailing *prometheus.GaugeVec
	polls, reports, hooks                    *prometheus.CounterVec
	revisions                                prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append([]string{"source"}, labels...))
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"result"})
	}
	return metrics{
		phase:        gauge("stackop_source_phase", "1 for the phase that a Source is in.", "phase"),
		stacks:       gauge("stackop_source_stacks", "A Source's stacks in each state.", "state"),
		unreachable:  gauge("stackop_source_unreachable", "1 if a Source's last poll failed."),
		forgeFailing: gauge("stackop_source_forge_failing", "1 if a Source's last commit status was not delivered."),
		polls:        counter("stackop_source_polls_total", "Polls of repositories: unchanged, fetched or error."),
		reports:      counter("stackop_source_commit_statuses_total", "Commit statuses: delivered, error or dropped."),
		hooks:        counter("stackop_source_webhooks_total", "Push webhooks: accepted, ignored or refused."),
		revisions: with.NewCounter(prometheus.CounterOpts{
			Name: "stackop_source_revisions_total", Help: "Revisions that Sources have stored.",
		}),
	}
}

func (m metrics) observe(source string, status *sourceapi.SourceStatus) {
	for _, phase := range phases {
		m.phase.WithLabelValues(source, string(phase)).Set(oneIf(phase == status.Phase))
	}
	counts := map[sourceapi.StackState]float64{}
	for _, stack := range status.Stacks {
		counts[stack.State]++
	}
	for _, state := range stackStates {
		m.stacks.WithLabelValues(source, string(state)).Set(counts[state])
	}
	m.unreachable.WithLabelValues(source).Set(oneIf(status.Unreachable != ""))
	m.forgeFailing.WithLabelValues(source).Set(oneIf(status.ForgeError != ""))
}

func (m metrics) forget(source string) {
	for _, gauge := range []*prometheus.GaugeVec{m.phase, m.stacks, m.unreachable, m.forgeFailing} {
		gauge.DeletePartialMatch(prometheus.Labels{"source": source})
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
