package record

import (
	"fmt"
	"maps"
	"slices"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Answer is what a registry said of one image reference.
type Answer struct {
	Image engine.Image
	// Failure is set instead, in the registry's or the engine's words.
	Failure string
}

// Lookups lists the references that Build needs an Answer for, each once.
func Lookups(request Request, draft *spec.Stack, snap *snapshot.Stack) []string {
	references := map[string]bool{}
	for i := range draft.Services {
		if service := &draft.Services[i]; choosePin(request, service, snap).ask {
			references[service.Reference()] = true
		}
	}
	return slices.Sorted(maps.Keys(references))
}

// pin says where a service's image comes from. With ask, known is what to fall back on.
type pin struct {
	known      *swarm.ServiceSpec
	unresolved string
	ask        bool
}

func choosePin(request Request, service *spec.Service, snap *snapshot.Stack) pin {
	if earlier := earlierAttempt(request, service, snap); earlier != nil {
		return pin{known: &earlier.Spec}
	}
	if request.Rebuild {
		if running := runningAnywhere(request, service, snap); running != nil {
			return pin{known: running}
		}
	}
	base := snap.Baseline(service.Name)
	if base != nil && base.Reference() == service.Reference() {
		return pin{known: &base.Spec, unresolved: base.Unresolved, ask: service.Images == v1alpha1.ImagesRefresh}
	}
	// Adoption keeps what runs, even if the tag has moved since.
	if live := snap.Service(service.Name); base == nil && live != nil && sameReference(&live.Spec, service) {
		return pin{known: &live.Spec}
	}
	choice := pin{ask: service.Images != v1alpha1.ImagesUnresolved && !hasDigest(service.Reference())}
	// The revision before may be about to write this reference. Its digest must not then be dropped.
	if before := previousTarget(snap).Service(service.Name); choice.ask && before != nil &&
		before.Reference() == service.Reference() && before.Unresolved == "" {
		choice.known = &before.Spec
	}
	return choice
}

// previousTarget is the record of the newest revision that the stored status knows, or nil.
func previousTarget(snap *snapshot.Stack) *spec.Stack {
	if target := store.Target(snap.State()); target != nil {
		return snap.Records[target.Record].Stack
	}
	return nil
}

// earlierAttempt finds the digest that this same revision had before a retry.
func earlierAttempt(request Request, service *spec.Service, snap *snapshot.Stack) *spec.Service {
	for _, key := range slices.Sorted(maps.Keys(snap.Records)) {
		earlier := snap.Records[key].Stack.Service(service.Name)
		if store.RevisionIndex(key) == request.Revision.Index && earlier != nil && earlier.Unresolved == "" {
			return earlier
		}
	}
	return nil
}

// runningAnywhere finds the reference in this revision's canary, the stable service or its previous spec.
func runningAnywhere(request Request, service *spec.Service, snap *snapshot.Stack) *swarm.ServiceSpec {
	var candidates []*swarm.ServiceSpec
	for _, name := range slices.Sorted(maps.Keys(snap.Services)) {
		other := snap.Services[name]
		id, ok := sibling.Of(other.Spec)
		key, _ := ParseTrialID(id.Trial)
		if ok && id.Role == v1alpha1.RoleCanary && id.Service == service.Name && key == request.Key {
			candidates = append(candidates, &other.Spec)
		}
	}
	if live := snap.Service(service.Name); live != nil {
		candidates = append(candidates, &live.Spec, live.PreviousSpec)
	}
	for _, candidate := range candidates {
		if candidate != nil && sameReference(candidate, service) {
			return candidate
		}
	}
	return nil
}

func sameReference(live *swarm.ServiceSpec, service *spec.Service) bool {
	return live.TaskTemplate.ContainerSpec != nil && live.Labels[v1alpha1.LabelImage] == service.Reference()
}

// pinImage sets the service's image and platforms, and returns a warning if it has one.
func pinImage(request Request, service *spec.Service, snap *snapshot.Stack, answers map[string]Answer) string {
	choice, written := choosePin(request, service, snap), service.Reference()
	answer := answers[written]
	switch {
	case choice.ask && answer.Image.Digest != "":
		image := withTag(written)
		if !hasDigest(written) {
			image += "@" + answer.Image.Digest
		}
		setImage(service, image, answer.Image.Platforms)
		return ""
	case choice.known != nil:
		var platforms []swarm.Platform
		if placement := choice.known.TaskTemplate.Placement; placement != nil {
			platforms = placement.Platforms
		}
		setImage(service, choice.known.TaskTemplate.ContainerSpec.Image, platforms)
		service.Unresolved = choice.unresolved
		if choice.ask {
			return fmt.Sprintf("%s: %s could not be refreshed, so it stays as it is: %s",
				service.Name, written, answer.Failure)
		}
	default:
		setImage(service, withTag(written), nil)
		if choice.ask {
			service.Unresolved = answer.Failure
		}
	}
	if service.Unresolved == "" {
		return ""
	}
	return fmt.Sprintf("%s: %s has no digest and deploys by tag, so nodes may run different images: %s",
		service.Name, written, service.Unresolved)
}

func setImage(service *spec.Service, image string, platforms []swarm.Platform) {
	template := &service.Spec.TaskTemplate
	template.ContainerSpec.Image = image
	if len(platforms) == 0 {
		return
	}
	if template.Placement == nil {
		template.Placement = &swarm.Placement{}
	}
	template.Placement.Platforms = platforms
}

// withTag spells a reference as the stock CLI sends it.
func withTag(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return image
	}
	return reference.FamiliarString(reference.TagNameOnly(named))
}

// hasDigest is also true of a bare image ID, which no registry could resolve.
func hasDigest(image string) bool {
	parsed, err := reference.ParseAnyReference(image)
	_, digested := parsed.(reference.Digested)
	return err == nil && digested
}
