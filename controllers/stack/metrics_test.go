package stack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestMetricsOfAStackCountItsWritesAndGoWithIt(t *testing.T) {
	w, registry := newWorld(t), prometheus.NewRegistry()
	w.options.Metrics = registry
	w.restart()
	series := func(name string) (values []float64) {
		families, err := registry.Gather()
		w.must(err)
		for _, family := range families {
			if family.GetName() == name {
				for _, metric := range family.GetMetric() {
					values = append(values, metric.GetCounter().GetValue()+metric.GetGauge().GetValue())
				}
			}
		}
		return values
	}
	expect := func(name string, want ...float64) {
		t.Helper()
		if got := series(name); !slices.Equal(got, want) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}

	theirs := w.createNamed("stackop.leases.shop", nil)
	revision := w.store(oneService, "1")
	revision.awaitBlocked()
	expect("stackop_stack_blocked", 1)
	theirs.remove()
	revision.await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	expect("stackop_stack_blocked", 0)

	before := series("stackop_stack_writes_total")[0]
	revision = w.store(oneService, "2")
	w.Writes()
	revision.await(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	expect("stackop_stack_writes_total", before+float64(len(w.ownWrites())))

	w.do(v1alpha1.VerbDelete)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold}).await(v1alpha1.PhaseRejected)
	w.pass(time.Minute)
	expect("stackop_stack_writes_total")
	expect("stackop_stack_blocked")
}
