package spec

import (
	"maps"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Merge returns the spec to write so that live means what want does. base is
// what we last wrote or adopted: nil if that is unknown, and want itself when
// correcting drift.
//
// Whatever already means the same, or is not ours, keeps its live bytes. Swarm
// compares bytes, and would restart tasks for a reordered list.
func Merge(live swarm.ServiceSpec, base, want *Service) swarm.ServiceSpec {
	live = Unparked(live)
	next, source := Clone(live), Clone(want.Spec)
	changes := Changed(base, want)
	due := map[string]bool{}
	for _, difference := range slices.Concat(changes, Drifted(live, want)) {
		due[difference.Field] = true
	}

	for _, g := range gaps(&live, &source) {
		if !due[g.name()] || (g.isExtraLabel() && !base.sets(g)) {
			continue
		}
		g.close(&next, &source)
		if g.field.name == fieldImage {
			followImage(&next, &source)
		}
	}
	// `docker stack deploy` has no way to leave an emptied DNSConfig, and would restart tasks to drop it.
	if dns := theDNS.read(&next); !sameDNS(dns, theDNS.read(&live)) && sameDNS(dns, &swarm.DNSConfig{}) {
		theContainer.write(&next).DNSConfig = nil
	}
	// One digest in a new repository is no reason to restart. Where tasks restart
	// anyway they move to it, since the old one may be on its way out.
	from, to := theContainer.read(&next).Image, theContainer.read(&source).Image
	if repository(from) != repository(to) &&
		imageText(from) == imageText(to) && !want.ignores(fieldImage) &&
		!SameTask(live.TaskTemplate, next.TaskTemplate) {
		theContainer.write(&next).Image = to
		followImage(&next, &source)
	}
	// A cron tool leaves its service scaled up, and a new spec would then run at once.
	if want.Cron() && (base == nil || len(changes) > 0) && !ModeChanges(next, source) {
		next.Mode = source.Mode
	}
	return finish(next, want)
}

// followImage gives dst what belongs to src's image.
func followImage(dst, src *swarm.ServiceSpec) {
	if reference, present := src.Labels[v1alpha1.LabelImage]; present {
		putEntry(&dst.Labels, v1alpha1.LabelImage, &reference)
	}
	if platforms := thePlacement.read(src).Platforms; len(platforms) > 0 || dst.TaskTemplate.Placement != nil {
		thePlacement.write(dst).Platforms = platforms
	}
}

// Fresh returns the spec to create.
func Fresh(want *Service) swarm.ServiceSpec {
	return finish(Clone(want.Spec), want)
}

// Stamp returns live with want's two hash labels, and no other change.
func Stamp(live swarm.ServiceSpec, want *Service) swarm.ServiceSpec {
	return labelled(Clone(live), want)
}

func finish(s swarm.ServiceSpec, want *Service) swarm.ServiceSpec {
	if IsJob(s) {
		s.UpdateConfig = nil // Swarm refuses a job that has one.
	}
	return labelled(s, want)
}

func labelled(s swarm.ServiceSpec, want *Service) swarm.ServiceSpec {
	putEntry(&s.Labels, v1alpha1.LabelSpecHash, &want.SpecHash)
	putEntry(&s.Labels, v1alpha1.LabelTaskHash, &want.TaskHash)
	return s
}

// Adopt returns the baseline that stands for a live service: what a manifest
// with want's settings would have said to make it. Fields that are not ours
// read as they do in want, so a live service that means the same has its hashes.
func Adopt(live swarm.ServiceSpec, want *Service) Service {
	live = Unparked(live)
	s, source := Clone(live), Clone(want.Spec)
	for _, g := range gaps(&live, &source) {
		if want.tolerates(g) {
			g.close(&s, &source)
		}
	}
	if !givesReplicas(source.Mode) && !ModeChanges(s, source) {
		s.Mode = source.Mode
	}
	maps.DeleteFunc(s.Labels, func(key, _ string) bool { return isOurLabel(key) })
	s.TaskTemplate.ForceUpdate = 0
	dropObjectIDs(theContainer.read(&s))

	baseline := *want
	baseline.Spec = s
	baseline.SpecHash, baseline.TaskHash = Hashes(s)
	if theContainer.read(&s).Image != theContainer.read(&source).Image {
		baseline.Unresolved = ""
	}
	return baseline
}
