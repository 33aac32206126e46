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

// Restored returns the record of a rollback, if the one that it copies is still there.
func Restored(request Request, snap *snapshot.Stack) (*spec.Stack, bool) {
	source, found := snap.Records[request.Revision.Restores()]
	if !found {
		return nil, false
	}
	restored := *source.Stack
	restored.Rollback = true
	return &restored, true
}

// Build makes the record from a draft, which it does not change.
func Build(request Request, draft *spec.Stack, snap *snapshot.Stack, answers map[string]Answer) *spec.Stack {
	stack := *draft
	stack.Rollback = request.Revision.Restores() != ""
	stack.Services = slices.Clone(draft.Services)
	stack.Objects = slices.Clone(draft.Objects)
	stack.Warnings = slices.Clone(draft.Warnings)

	for i := range stack.Services {
		service := &stack.Services[i]
		service.Spec = spec.Clone(service.Spec)
		if warning := pinImage(request, service, snap, answers); warning != "" {
			stack.Warnings = append(stack.Warnings, warning)
		}
		// With no task to judge it by, a service that waits at 0 replicas and is
		// restarted only on failure is taken for a cron tool's.
		if service.OneShot == nil && service.Spec.Mode.Replicated != nil && spec.Replicas(service.Spec) == 0 &&
			spec.RestartCondition(service.Spec) == swarm.RestartPolicyConditionOnFailure {
			service.OneShot = ptr.To(true)
		}
	}
	keepAdoptedObjects(request, &stack, snap)
	for i := range stack.Services {
		service := &stack.Services[i]
		service.SpecHash, service.TaskHash = spec.Hashes(service.Spec)
	}
	return &stack
}
