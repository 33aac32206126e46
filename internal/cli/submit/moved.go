package submit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// MovedTag is a tag that the registry now gives another digest than the one pinned.
type MovedTag struct {
	Reference string
	Services  []string
	// Unanswered is set, and Services is not, where the registry did not say.
	Unanswered error
}

// MovedTags asks the registries about the pinned images of some services, once
// for each reference.
func MovedTags(ctx context.Context, e engine.Engine, services []spec.Service, auth func(image string) string) []MovedTag {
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
	moved := make([]MovedTag, len(references))
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, reference := range references {
		group.Go(func() error {
			image, err := e.ResolveImage(ctx, reference, auth(reference))
			moved[i] = MovedTag{Reference: reference, Unanswered: err}
			for _, pin := range pins[reference] {
				if err == nil && pin.digest != image.Digest {
					moved[i].Services = append(moved[i].Services, pin.service)
				}
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.DeleteFunc(moved, func(tag MovedTag) bool { return len(tag.Services) == 0 && tag.Unanswered == nil })
}
