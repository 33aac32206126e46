package record

import (
	"cmp"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/controllers/stack/sibling"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// purpose is why a registry is asked about a service's image.
type purpose int

const (
	notAsked purpose = iota
	// toPin takes the digest that the tag has now.
	toPin
	// toPinLate does so for a service that runs by tag, and whose tasks this revision replaces anyway.
	toPinLate
	// toRenewWarning asks about a service that runs by tag and keeps its tasks, which a digest would restart.
	toRenewWarning
	// toConfirm asks whether the registry has a digest. The answer changes no spec.
	toConfirm
	// toMove asks for the platforms of the image that a follow revision offers.
	toMove
)

// pin says where a service's image comes from. known is what to keep if no answer replaces it.
type pin struct {
	known      *swarm.ServiceSpec
	offer      string
	unresolved string
	ask        purpose
}

func choosePin(request Request, service *spec.Service, stack *spec.Stack, snap *snapshot.Stack) pin {
	if choice, decided := restoredPin(request, service, snap); decided {
		return choice
	}
	if choice, decided := followedPin(request, service, snap); decided {
		return choice
	}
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
		return pinOfSameReference(request, service, base, snap)
	}
	// Adoption keeps what runs, even if the tag has moved since.
	if live := snap.Service(service.Name); base == nil && live != nil && sameReference(&live.Spec, service) {
		return pin{known: &live.Spec}
	}
	if base == nil {
		if other := cmp.Or(sameImageOnSameData(service, snap), followerToJoin(service, stack, snap)); other != nil {
			return pin{known: &other.Spec}
		}
	}
	switch {
	case !mayAsk(service, service.Reference()):
		return pin{}
	case hasDigest(service.Reference()):
		return pin{ask: toConfirm}
	}
	choice := pin{ask: toPin}
	// The revision before may be about to write this reference. Its digest must not then be dropped.
	if before := previousTarget(snap).Service(service.Name); before != nil &&
		before.Reference() == service.Reference() && (before.Unresolved == "" || hasDigest(imageOf(&before.Spec))) {
		choice.known = &before.Spec
	}
	return choice
}

// sameImageOnSameData finds a service whose pinned digest a new one inherits, so that a rename upgrades no database.
func sameImageOnSameData(service *spec.Service, snap *snapshot.Stack) *spec.Service {
	storage := claim.Storage(service.Spec.TaskTemplate).Between()
	if len(storage) == 0 || service.Images != v1alpha1.ImagesPinned || snap.State() == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(snap.State().Services)) {
		other := snap.Baseline(name)
		if other != nil && other.Reference() == service.Reference() && hasDigest(imageOf(&other.Spec)) &&
			other.Unresolved == "" && len(storage.Among(claim.Storage(other.Spec.TaskTemplate))) > 0 {
			return other
		}
	}
	return nil
}

func pinOfSameReference(request Request, service, base *spec.Service, snap *snapshot.Stack) pin {
	choice, image := pin{known: &base.Spec}, imageOf(&base.Spec)
	switch {
	case service.Images == v1alpha1.ImagesRefresh:
		choice.ask = toPin
	case !mayAsk(service, image):
	case request.Rebuild:
		choice.unresolved = base.Unresolved
	case !hasDigest(image) && restartsAnyway(service, base, snap):
		choice.ask = toPinLate
	case base.Unresolved == "":
	case hasDigest(image):
		choice.ask = toConfirm
	default:
		choice.ask = toRenewWarning
	}
	return choice
}

// mayAsk is false of a bare image ID, which no registry could know.
func mayAsk(service *spec.Service, image string) bool {
	return service.Images != v1alpha1.ImagesUnresolved && !isImageID(image)
}

// restartsAnyway reports whether the revision would replace a service's tasks even if it kept the baseline's image.
func restartsAnyway(service, base *spec.Service, snap *snapshot.Stack) bool {
	live := snap.Service(service.Name)
	// A one-shot that a rollback skipped stays skipped only while its hash is the same.
	if live == nil || snap.State().Services[service.Name].Skipped != "" {
		return false
	}
	kept := *service
	kept.Spec = spec.Clone(service.Spec)
	keepImage(&kept, &base.Spec)
	// Swarm keeps a task that still fits a new placement, and would not with a new image.
	kept.Spec.TaskTemplate.Placement = base.Spec.TaskTemplate.Placement
	restarts := func(from swarm.ServiceSpec) bool { return spec.Restarts(from, spec.Merge(from, base, &kept)) }
	return restarts(base.Spec) && restarts(spec.Unparked(live.Spec))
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
		if candidate != nil && sameReference(candidate, service) &&
			!offeredLater(request, service.Name, imageOf(candidate), snap) {
			return candidate
		}
	}
	return nil
}

func sameReference(live *swarm.ServiceSpec, service *spec.Service) bool {
	return live.TaskTemplate.ContainerSpec != nil && live.Labels[v1alpha1.LabelImage] == service.Reference()
}
