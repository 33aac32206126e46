// Package record turns a revision's draft into its Record: images pinned,
// objects named and hashes set. It is pure. Lookups says what to ask the
// registries, and Build takes the answers.
package record

import (
	"slices"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Request asks for the record of one revision.
type Request struct {
	Key      v1alpha1.RecordKey
	Revision store.Revision
	// Rebuild is set when the record existed and someone removed it. What the
	// live services run then counts for more than what a registry says today.
	Rebuild bool
}

// Build makes the record from a draft, which it does not change.
func Build(request Request, draft *spec.Stack, snap *snapshot.Stack, answers map[string]Answer) *spec.Stack {
	stack := prepare(request, draft, snap)
	for i := range stack.Services {
		service := &stack.Services[i]
		if warning := pinImage(service, choosePin(request, service, stack, snap), answers); warning != "" {
			stack.Warnings = append(stack.Warnings, warning)
		}
		noteFloor(service, snap)
		// With no task to judge it by, a service that waits at 0 replicas and is
		// restarted only on failure is taken for a cron tool's.
		if service.OneShot == nil && service.Spec.Mode.Replicated != nil && spec.Replicas(service.Spec) == 0 &&
			spec.RestartCondition(service.Spec) == swarm.RestartPolicyConditionOnFailure {
			service.OneShot = ptr.To(true)
		}
		keepRemovedOneShot(service, stack, snap)
		service.SpecHash, service.TaskHash = spec.Hashes(service.Spec)
	}
	stack.Warnings = append(stack.Warnings, followAdvice(stack)...)
	return stack
}

// prepare copies a draft and gives its objects their final names, which decide whether a service changes.
func prepare(request Request, draft *spec.Stack, snap *snapshot.Stack) *spec.Stack {
	stack := *draft
	stack.Rollback = request.Revision.Restores() != ""
	stack.Services = slices.Clone(draft.Services)
	stack.Objects = slices.Clone(draft.Objects)
	stack.Warnings = slices.Clone(draft.Warnings)
	for i := range stack.Services {
		stack.Services[i].Spec = spec.Clone(stack.Services[i].Spec)
	}
	keepAdoptedObjects(request, &stack, snap)
	return &stack
}
