package client

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// movedTag is a tag that now has another digest than the pinned one, or that the registry could not be asked about.
type movedTag struct {
	reference string
	// services are those that are pinned to another digest. There are none if err is set.
	services []string
	err      error
}

// movedTags asks the registries about the pinned images of some services, once for each reference.
func (c Client) movedTags(ctx context.Context, services []spec.Service, logins Logins) []movedTag {
	type pin struct{ service, digest string }
	pins := map[string][]pin{}
	for i := range services {
		service := &services[i]
		reference, container := service.Reference(), service.Spec.TaskTemplate.ContainerSpec
		if container == nil || strings.Contains(reference, "@") {
			continue
		}
		if _, digest, pinned := strings.Cut(container.Image, "@"); pinned {
			pins[reference] = append(pins[reference], pin{service.Name, digest})
		}
	}

	references := slices.Sorted(maps.Keys(pins))
	tags := make([]movedTag, len(references))
	parallel.Each(len(references), parallelCalls, func(i int) {
		reference := references[i]
		image, err := c.Engine.ResolveImage(ctx, reference, logins.AuthFor(reference))
		tags[i] = movedTag{reference: reference, err: err}
		for _, pin := range pins[reference] {
			if err == nil && pin.digest != image.Digest {
				tags[i].services = append(tags[i].services, pin.service)
			}
		}
	})
	return slices.DeleteFunc(tags, func(tag movedTag) bool { return len(tag.services) == 0 && tag.err == nil })
}
