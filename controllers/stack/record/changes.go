package record

import (
	"cmp"

	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/tags"
)

// Changes lists how after differs from before, which may be nil. from gives the spec that a service of after is
// measured against, or nil for a new one.
func Changes(before, after *spec.Stack, from func(service string) *spec.Service) []spec.Change {
	changes := []spec.Change{}
	for i := range after.Services {
		service := &after.Services[i]
		if change := changeOf(from(service.Name), service); change.Kind != "" {
			changes = append(changes, change)
		}
	}
	for _, old := range cmp.Or(before, &spec.Stack{}).Services {
		if after.Service(old.Name) == nil {
			changes = append(changes, spec.Change{Service: old.Name, Kind: spec.ServiceDropped})
		}
	}
	return changes
}

// changeOf has no Kind if the two mean the same. old may be nil.
func changeOf(old, service *spec.Service) spec.Change {
	change := spec.Change{Service: service.Name}
	if old == nil {
		change.Kind, change.Image = spec.ServiceAdded, shownImage(service)
	} else if change.Fields = spec.Fields(spec.Changed(old, service)); len(change.Fields) > 0 {
		change.Kind = spec.ServiceChanged
		if shownImage(old) != shownImage(service) {
			change.Image = shownImage(service)
		}
	}
	return change
}

// shownImage is the manifest's image, or the tag that following has moved the service to.
func shownImage(service *spec.Service) string {
	if service.Floor == "" {
		return service.Reference()
	}
	return tags.Split(imageOf(&service.Spec)).Name()
}
