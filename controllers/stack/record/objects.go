package record

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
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

// keepRemovedOneShot leaves the stock names in a one-shot that has been removed with its adopted objects, as by
// `docker stack rm`, if nothing else in it has changed. New names for the same content would run it again.
// The service's image must be pinned by now.
func keepRemovedOneShot(service *spec.Service, stack *spec.Stack, snap *snapshot.Stack) {
	base := snap.Baseline(service.Name)
	if base == nil || snap.Service(service.Name) != nil || base.Cron() ||
		(!base.DeclaredOneShot() && snap.State().Services[service.Name].Run == nil) {
		return
	}
	kept, mounts := *service, spec.Mounts(base.Spec)
	var objects []spec.Object
	for _, object := range stack.Objects {
		mounted := slices.Contains(mounts, spec.Object{Kind: object.Kind, Name: object.Stock})
		if mounted && object.Name == object.Content && slices.Contains(recordedContent(snap, object), object.Content) {
			kept.Spec = spec.RenameObject(kept.Spec, object.Kind, object.Name, object.Stock)
			object.Name = object.Stock
			objects = append(objects, object)
		}
	}
	if len(objects) == 0 || len(spec.Changed(base, &kept)) > 0 {
		return
	}
	*service = kept
	for _, object := range objects {
		if !slices.Contains(stack.Objects, object) {
			stack.Objects = append(stack.Objects, object)
		}
	}
}

// mountsStock reports whether a service of the stack mounts the object under its stock name, and whether
// one of those is new to us. A service that someone has removed counts as it was, because it is created again.
func mountsStock(
	request Request, stack *spec.Stack, snap *snapshot.Stack, object spec.Object,
) (mounted, adopting bool) {
	mountsAs := func(s swarm.ServiceSpec, name string) bool {
		return slices.Contains(spec.Mounts(s), spec.Object{Kind: object.Kind, Name: name})
	}
	mounts := func(s swarm.ServiceSpec) bool { return mountsAs(s, object.Stock) }
	for _, service := range stack.Services {
		switch live, base := snap.Service(service.Name), snap.Baseline(service.Name); {
		case live != nil && mounts(live.Spec):
			// A baseline of live specs says nothing of what the object holds, as when all our configs were lost.
			unknown := base == nil || store.RevisionIndex(snap.State().Services[service.Name].From) == 0
			mounted, adopting = true, adopting || request.Rebuild || unknown
		case live == nil && base != nil && mounts(base.Spec):
			mounted = true
		case live != nil && !mountsAs(live.Spec, object.Content):
			// A rollout that has not ended has moved it on, and may yet put it back.
			back := snap.WayBack(service.Name)
			mounted = mounted || (back != nil && mounts(back.Spec))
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
