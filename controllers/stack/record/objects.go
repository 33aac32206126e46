package record

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// keepAdoptedObjects lets the configs and secrets of `docker stack deploy`
// stand for their content. Renaming them would restart every consumer.
func keepAdoptedObjects(request Request, stack *spec.Stack, snap *snapshot.Stack) {
	for i := range stack.Objects {
		object := &stack.Objects[i]
		live, exists := snap.Objects[snapshot.ObjectName{Kind: object.Kind, Name: object.Stock}]
		if object.Content == "" || !exists {
			continue
		}
		mounted, adopting := mountsStock(request, stack, snap, *object)
		// The services that showed what was adopted may have gone in a delete. Equal content then has to do.
		rebuiltInDelete := request.Rebuild && stack.Adopt && snap.State() != nil && snap.State().Deletion != nil
		if !mounted && !rebuiltInDelete {
			continue
		}
		recorded := recordedContent(snap, *object)
		switch {
		case object.Kind == spec.Config && live.Digest == digestOf(*object, snap):
		case slices.Contains(recorded, object.Content):
		case object.Kind == spec.Secret && adopting && len(recorded) == 0:
			stack.Warnings = append(stack.Warnings, fmt.Sprintf(
				"secret %s cannot be read back, "+
					"so it is taken on trust that it holds what the manifest gives", object.Stock))
		default:
			continue
		}
		stack.Warnings = append(stack.Warnings, prerequisite.AdoptedObjectWarnings(snap, *object)...)
		for j := range stack.Services {
			stack.Services[j].Spec = spec.RenameObject(stack.Services[j].Spec, object.Kind, object.Name, object.Stock)
		}
		object.Name = object.Stock
	}
}

// mountsStock reports whether a service of the stack mounts the object under its stock name, and whether
// one of those is new to us. A service that someone has removed counts as it was, because it is created again.
func mountsStock(
	request Request, stack *spec.Stack, snap *snapshot.Stack, object spec.Object,
) (mounted, adopting bool) {
	mounts := func(s swarm.ServiceSpec) bool {
		return slices.ContainsFunc(spec.Mounts(s), func(mount spec.Object) bool {
			return mount.Kind == object.Kind && mount.Name == object.Stock
		})
	}
	for _, service := range stack.Services {
		switch live, base := snap.Service(service.Name), snap.Baseline(service.Name); {
		case live != nil && mounts(live.Spec):
			mounted, adopting = true, adopting || request.Rebuild || base == nil
		case live == nil && base != nil && mounts(base.Spec):
			mounted = true
		}
	}
	return mounted, adopting
}

// recordedContent is what earlier records say that the stock object stands for.
func recordedContent(snap *snapshot.Stack, object spec.Object) []string {
	var contents []string
	for _, record := range snap.Records {
		for _, other := range record.Stack.Objects {
			if other.Kind == object.Kind && other.Name == object.Stock && other.Content != "" {
				contents = append(contents, other.Content)
			}
		}
	}
	return contents
}

func digestOf(object spec.Object, snap *snapshot.Stack) [32]byte {
	if object.Inline != nil {
		return sha256.Sum256(object.Inline.Data)
	}
	return snap.Objects[snapshot.ObjectName{Kind: object.Kind, Name: object.Content}].Digest
}
