package stack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestConditionsSayWhy(t *testing.T) {
	const file = "x-stackop: {drift: Report, rollout: {promote: Manual}}" + oneService
	w := newWorld(t)
	has := func(want ...string) {
		t.Helper()
		var got []string
		for _, condition := range w.status().Conditions {
			got = append(got, string(condition.Status)+" "+condition.Reason)
			if condition.Message == "" {
				t.Errorf("%s has no message", condition.Type)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("Ready, Reconciling, Stalled and Drifted are %q, want %q", got, want)
		}
	}
	w.deploy(file, "1")
	has("True Ready", "False Idle", "False NoActionNeeded", "False InSync")

	w.edit("web", func(s *swarm.ServiceSpec) { *s.Mode.Replicated.Replicas = 1 })
	w.pass(time.Minute)
	has("True Ready", "False Idle", "False NoActionNeeded", "True Drifted")

	revision := w.store(file, "2")
	revision.await(v1alpha1.PhaseCanary)
	has("False Canary", "True Canary", "False NoActionNeeded", "True Drifted")
	revision.await(v1alpha1.PhaseAwaitingPromotion)
	has("False AwaitingPromotion", "False AwaitingPromotion", "True AwaitingPromotion", "True Drifted")

	w.do(v1alpha1.VerbAbort)
	revision.await(v1alpha1.PhaseFailed)
	has("False Failed", "False Idle", "True Failed", "True Drifted")
}
