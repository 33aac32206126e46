package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/change"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
	"github.com/stackop/stackop/internal/text"
)

// noteRisks adds to a preview what a person would not want to find out afterwards.
func (s state) noteRisks(preview *Preview) {
	interrupted := slices.Concat(preview.Pruned, preview.Stopped)
	for i := range preview.Changes {
		c := &preview.Changes[i]
		service := s.service(c.Service)
		if c.Runs {
			preview.Warnings = append(preview.Warnings, s.olderRunWarning(service)...)
		}
		if service.Live == nil {
			continue
		}
		if c.Restarts {
			interrupted = append(interrupted, c.Service)
		}
		live, next := service.Live.Spec, spec.Merge(service.Live.Spec, service.Baseline(), service.Want())
		preview.ConfigChanges = WithConfigSwaps(preview.ConfigChanges, c.Service, live, next)
		for _, object := range spec.Mounts(next) {
			if object.Kind == spec.Secret && !slices.Contains(spec.Mounts(live), object) {
				c.Secrets = append(c.Secrets, object.Name)
			}
		}
	}
	preview.Stateful = s.among(text.Distinct(interrupted), func(service change.Input) bool {
		return service.Live != nil && spec.Stateful(service.Live.Spec) && service.Live.Tasks.Any(observed.Task.MayRun)
	})
}

// olderRunWarning is for a one-shot that would run an older image than it last did, as after a failed release.
func (s state) olderRunWarning(service change.Input) []string {
	if service.Baseline() == nil {
		return nil
	}
	ran, next := imageOf(service.Baseline()), imageOf(service.Want())
	isOlder := tags.Above(ran.Tag, next.Tag) && ran.Repository == next.Repository
	if !isOlder && !tags.Above(next.Tag, ran.Tag) {
		isOlder = s.firstUse(service.Name, next) < s.firstUse(service.Name, ran)
	}
	if !isOlder {
		return nil
	}
	return []string{fmt.Sprintf("%s would run the older image %s, after %s; an older migration may fail on the newer "+
		"data, or undo it. Neither %s nor %s runs a one-shot", service.Name, next.Name(), ran.Name(),
		s.command(v1alpha1.VerbScale, "SERVICE=N"), s.command(v1alpha1.VerbRollback))}
}

// firstUse is the index of the oldest kept record that gives a service an image.
func (s state) firstUse(name string, image tags.Image) uint64 {
	first := uint64(math.MaxUint64)
	for key, kept := range s.records {
		if service := kept.Stack.Service(name); service != nil && imageOf(service) == image {
			first = min(first, store.RevisionIndex(key))
		}
	}
	return first
}

func imageOf(service *spec.Service) tags.Image {
	return tags.Split(service.Spec.TaskTemplate.ContainerSpec.Image)
}
