package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
	"github.com/stackop/stackop/internal/text"
)

// Following changes a service's image and never its Reference, which stays the manifest's image line: the floor.
// So a revision that leaves the line alone keeps the image, as it keeps any pinned digest, and the
// live service's own label still shows the line when all our configs are lost.

// followedPin is choosePin for what following decides. It returns false where that is nothing.
func followedPin(request Request, service *spec.Service, snap *snapshot.Stack) (pin, bool) {
	if offer := offerFor(request, service, snap); offer != "" {
		return pin{offer: offer, ask: toMove}, true
	}
	if request.Rebuild {
		return pin{}, false
	}
	if current := Current(snap, service); current != nil && isFollowed(service, snap) {
		return pinOfSameReference(request, service, current, snap), true
	}
	// A follow revision changes one image, and refreshes no other.
	if stable := inForce(snap).Service(service.Name); request.Revision.Follows() != "" && sameLine(stable, service) {
		return pin{known: &stable.Spec, unresolved: stable.Unresolved}, true
	}
	return pin{}, false
}

// offerFor returns the image that the revision offers the service, if the service may take it.
func offerFor(request Request, service *spec.Service, snap *snapshot.Stack) string {
	if service.Follow == nil {
		return ""
	}
	offer := request.Revision.Offer()[service.Name]
	// What runs here may be newer than a copy's offer, and so may the floor if that offer never proved itself.
	if origin, copied := request.Revision.Origin(); copied &&
		(origin.Phase != v1alpha1.PhaseReady || snap.Service(service.Name) != nil) {
		return ""
	}
	image, now := tags.Split(offer), ImageOnLine(service, Current(snap, service))
	sameTagOnly := service.Follow.Semver == "" && !request.Rebuild
	switch {
	case !hasDigest(offer) || image.Repository != now.Repository:
	case sameTagOnly && image.Tag != now.Tag:
	case service.Follow.Semver != "" && !admits(service, image.Tag):
	case tags.Above(now.Tag, image.Tag) && !request.Rebuild:
	default:
		return offer
	}
	return ""
}

// admits reports whether a service that follows could have come to a tag from its floor.
func admits(service *spec.Service, tag string) bool {
	floor := tags.Split(withTag(service.Reference())).Tag
	if service.Follow.Semver == "" {
		return tag == floor
	}
	allowed, err := tags.NewRange(service.Follow.Semver, floor)
	return err == nil && allowed.Admits(tag)
}

// Current returns the spec whose image a followed service keeps in a revision that offers it none.
// It is nil if the service is new, or its image line is.
func Current(snap *snapshot.Stack, service *spec.Service) *spec.Service {
	base := snap.Baseline(service.Name)
	if base == nil {
		return nil
	}
	status, stable := snap.State().Services[service.Name], inForce(snap).Service(service.Name)
	// A rollback leaves a one-shot's baseline behind the revision in force, and so does a cron service that is busy.
	index := store.RevisionIndex(status.From)
	behind := status.Skipped != "" || (index != 0 && index < store.RevisionIndex(snap.State().Stable))
	runFailed := status.Run != nil && status.Run.State == v1alpha1.ResultFailed
	switch back := snap.WayBack(service.Name); {
	case sameLine(back, service) && isGoingBack(snap, base):
		return back
	case sameLine(stable, service) && (!sameLine(base, service) || (status.Write == nil && (behind || runFailed))):
		return stable
	case sameLine(base, service):
		return base
	default:
		return nil
	}
}

// isGoingBack reports whether a rollout that is failing would put the service back, if no revision superseded it.
func isGoingBack(snap *snapshot.Stack, base *spec.Service) bool {
	state := snap.State()
	status := state.Services[base.Name]
	if status.Change != nil && status.Change.Stage == v1alpha1.StagePuttingBack {
		return true
	}
	aborting := slices.ContainsFunc(snap.Actions, func(a store.Action) bool {
		return a.Request.Verb == v1alpha1.VerbAbort && a.Index > max(state.Marks.ActionIndex, state.Marks.TargetIndex)
	})
	failing := state.Rollout != nil && (state.Rollout.Failure != "" || aborting)
	return failing && status.Run == nil && !spec.Stateful(base.Spec)
}

// ImageOnLine is the image of current, which may be nil. It is the service's own line if current has
// another repository or a lower tag, as an adopted service may.
func ImageOnLine(service, current *spec.Service) tags.Image {
	line := tags.Split(withTag(service.Reference()))
	if current == nil {
		return line
	}
	image := tags.Split(imageOf(&current.Spec))
	if image.Repository != line.Repository || (image.Tag != line.Tag && !tags.Above(image.Tag, line.Tag)) {
		return line
	}
	return image
}

// followerToJoin finds the service whose image a new one on the same line starts with.
func followerToJoin(service *spec.Service, draft *spec.Stack, snap *snapshot.Stack) *spec.Service {
	if service.Follow == nil || snap.State() == nil {
		return nil
	}
	// One that leaves the manifest is being renamed. One that is never put back may be on an image that failed.
	rank := func(other *spec.Service) int {
		switch {
		case draft.Service(other.Name) == nil && inForce(snap).Service(other.Name) != nil:
			return 0
		case draft.Service(other.Name) != nil && !other.DeclaredOneShot() && !spec.Stateful(other.Spec):
			return 1
		default:
			return 2
		}
	}
	var best *spec.Service
	for _, name := range slices.Sorted(maps.Keys(snap.State().Services)) {
		base := snap.Baseline(name)
		if !sameLine(base, service) || !WasFollowed(base) {
			continue
		}
		other := Current(snap, base)
		fits := hasDigest(imageOf(&other.Spec)) && admits(service, tags.Split(imageOf(&other.Spec)).Tag)
		if fits && (best == nil || rank(other) < rank(best)) {
			best = other
		}
	}
	return best
}

// offeredLater reports whether a revision newer than the requested one offered the service this image.
func offeredLater(request Request, name, image string, snap *snapshot.Stack) bool {
	return slices.ContainsFunc(snap.Revisions, func(r store.Revision) bool {
		return r.Index > request.Revision.Index && r.Follows() != "" && r.Offer()[name] == image
	})
}

// WasFollowed reports whether following may have chosen a service's image. The service may be nil.
func WasFollowed(service *spec.Service) bool {
	return service != nil && (service.Follow != nil || service.Floor != "")
}

func isFollowed(service *spec.Service, snap *snapshot.Stack) bool {
	return service.Follow != nil || WasFollowed(snap.Baseline(service.Name))
}

func sameLine(other, service *spec.Service) bool {
	return other != nil && other.Reference() == service.Reference()
}

// inForce is the Record of the last revision that was Ready, or nil.
func inForce(snap *snapshot.Stack) *spec.Stack {
	return snap.Records[cmp.Or(snap.State(), &v1alpha1.StackStatus{}).Stable].Stack
}

// noteFloor marks a pinned service that following has taken to another tag.
func noteFloor(service *spec.Service, snap *snapshot.Stack) {
	if isFollowed(service, snap) && ImageOnLine(service, service).Tag != ImageOnLine(service, nil).Tag {
		service.Floor = service.Reference()
	}
}

// followAdvice points out the services that have no follow, and probably should or no longer match their line.
func followAdvice(stack *spec.Stack) (advice []string) {
	followers := map[string][]string{}
	for i := range stack.Services {
		if service := &stack.Services[i]; service.Follow != nil {
			followers[service.Reference()] = append(followers[service.Reference()], service.Name)
		}
	}
	for i := range stack.Services {
		switch service := &stack.Services[i]; {
		case service.Follow != nil:
		case service.Floor != "":
			advice = append(advice, fmt.Sprintf("%s stays on %s, where following left it, and the manifest says %s; "+
				"write that tag there", service.Name, ImageOnLine(service, service).Name(), service.Floor))
		case len(followers[service.Reference()]) > 0:
			advice = append(advice, fmt.Sprintf("%s has no follow, so it stays on %s when that moves on for %s",
				service.Name, service.Reference(), text.List(followers[service.Reference()])))
		}
	}
	return advice
}
