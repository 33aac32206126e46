package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/stackop/stackop/internal/parallel"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// movedTag is a tag that now has another digest than the pinned one, or that the registry could not be asked about.
type movedTag struct {
	reference string
	// services are those that are pinned to another digest. There are none if err is set.
	services []string
	err      error
}

// tagSource says who may be asked for a tag's digest. The engine's answer costs a pull of the registry's quota.
type tagSource int

const (
	// registryOnly never costs a pull.
	registryOnly tagSource = iota
	// engineIfUnreachable asks the engine where this machine cannot reach the registry.
	engineIfUnreachable
	// engineIfMoved takes only "not moved" from the registry. The controllers will ask the engine, and behind a mirror
	// it can have another answer.
	engineIfMoved
)

// asksEngine reports whether the engine is asked too, after this answer from the registry.
func (s tagSource) asksEngine(tag movedTag) bool {
	switch s {
	case engineIfUnreachable:
		return errors.Is(tag.err, engine.ErrNoRegistry)
	case engineIfMoved:
		return tag.err != nil || len(tag.services) > 0
	default:
		return false
	}
}

// movedTags asks the engine about the pinned images of some services, unless the registry shows that they are current.
func (c Client) movedTags(ctx context.Context, services []spec.Service, logins Logins) []movedTag {
	return c.movedTagsFrom(ctx, engineIfMoved, services, logins)
}

// movedTagsFrom asks about each reference once.
func (c Client) movedTagsFrom(
	ctx context.Context, source tagSource, services []spec.Service, logins Logins,
) []movedTag {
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

	compare := func(reference, digest string, err error) movedTag {
		tag := movedTag{reference: reference, err: err}
		for _, pin := range pins[reference] {
			if err == nil && pin.digest != digest {
				tag.services = append(tag.services, pin.service)
			}
		}
		return tag
	}
	readTag := func(string, string) (string, error) { return "", engine.ErrNoRegistry }
	if reader, ok := c.Engine.(engine.TagReader); ok {
		readTag = reader.ReadTags(ctx)
	}

	references := slices.Sorted(maps.Keys(pins))
	tags := make([]movedTag, len(references))
	parallel.Each(len(references), parallelCalls, func(i int) {
		reference, auth := references[i], logins.AuthFor(references[i])
		digest, err := readTag(reference, auth)
		tags[i] = compare(reference, digest, err)
		if source.asksEngine(tags[i]) {
			image, err := c.Engine.ResolveImage(ctx, reference, auth)
			tags[i] = compare(reference, image.Digest, err)
		}
	})
	return slices.DeleteFunc(tags, func(tag movedTag) bool { return len(tag.services) == 0 && tag.err == nil })
}
