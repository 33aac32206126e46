package strategy

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// Hurried returns a service as a rollout with --now treats it: with no soak, steps, bake or approval. Its checks stay.
func Hurried(want *spec.Service) *spec.Service {
	hurried := *want
	r := &hurried.Rollout
	// A task with no health check is running for a moment even if it crashes at once, so it must still stay up.
	r.Soak = &metav1.Duration{Duration: min(r.Soak.Duration, spec.DefaultMonitor)}
	r.Promote, r.Bake = v1alpha1.PromoteAuto, nil
	if len(r.Steps) == 0 {
		return &hurried
	}
	// With no weight the canary stays out of the proxy. But a query has no data unless some requests come.
	only := v1alpha1.Step{Soak: r.Soak}
	if slices.ContainsFunc(r.Checks, func(c v1alpha1.Check) bool { return c.Prometheus != nil }) {
		for _, step := range r.Steps {
			only.Weight = cmp.Or(only.Weight, step.Weight)
		}
	}
	r.Steps = []v1alpha1.Step{only}
	return &hurried
}
