package stack

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/stackop/stackop/api/v1alpha1"
)

// gauges report only the stacks that this replica works on, so that a sum over replicas counts each once.
type gauges struct {
	ready   func() error
	stacks  func() map[string]gaugeValues
	blocked func() map[string]bool
}

// gaugeValues are what the gauges say of one stack.
type gaugeValues struct {
	phase                      v1alpha1.Phase
	revision                   int
	leases, drifted, unhealthy int
	held, undelivered          int
}

func gaugeValuesOf(status *v1alpha1.StackStatus) gaugeValues {
	v := gaugeValues{phase: status.Phase, revision: status.Revision, undelivered: len(status.Outbox)}
	for name, service := range status.Services {
		if status.Holds(name) {
			v.held++
		} else {
			v.leases++
		}
		if service.Drift != nil && len(service.Drift.Fields) > 0 {
			v.drifted++
		}
		if service.Unhealthy != nil {
			v.unhealthy++
		}
	}
	return v
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	leasesGauge   = gauge("stackop_leases", "Services that this replica looks after.")
	outboxGauge   = gauge("stackop_notifications_pending", "Notifications that have not reached the webhook.")
	phaseGauge    = gauge("stackop_stack_phase", "1 for the phase that a stack is in.", "stack", "phase")
	revisionGauge = gauge("stackop_stack_revision", "A stack's newest valid revision.", "stack")
	driftedGauge  = gauge("stackop_stack_drifted_services", "Services that differ from what was written to them.",
		"stack")
	unhealthyGauge = gauge("stackop_stack_unhealthy_services", "Services that lack tasks, outside any rollout.",
		"stack")
	heldGauge    = gauge("stackop_stack_held_services", "Services that a person holds.", "stack")
	blockedGauge = gauge("stackop_stack_blocked", "1 while the controllers cannot go on with a stack.", "stack")
)

// Describe implements prometheus.Collector.
func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leasesGauge, outboxGauge, phaseGauge, revisionGauge, driftedGauge, unhealthyGauge, heldGauge, blockedGauge,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (g gauges) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	leases, undelivered := 0, 0
	// A replica that is cut off no longer knows the state of its stacks.
	if g.ready() == nil {
		blocked := g.blocked()
		for stack := range blocked {
			set(blockedGauge, 1, stack)
		}
		for stack, v := range g.stacks() {
			if !blocked[stack] {
				set(blockedGauge, 0, stack)
			}
			leases, undelivered = leases+v.leases, undelivered+v.undelivered
			set(phaseGauge, 1, stack, string(v.phase))
			set(revisionGauge, v.revision, stack)
			set(driftedGauge, v.drifted, stack)
			set(unhealthyGauge, v.unhealthy, stack)
			set(heldGauge, v.held, stack)
		}
	}
	set(leasesGauge, leases)
	set(outboxGauge, undelivered)
}
