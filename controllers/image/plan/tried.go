package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
)

// The oldest entries go first. A busy tag's digests must not push out what is known of the other images.
const maxTriedPerTag, maxTried = 50, 500

// tried adds to the stored list what the kept revisions show, which also rebuilds a list that someone has removed.
func (p *planner) tried(groups []*group) []store.TriedImage {
	current := p.followedServices(groups)
	found := slices.Concat(p.Stored.Tried, p.leftSinceLastPlan(current))
	for _, revision := range p.status.Revisions {
		for name, now := range current {
			if entry, isTried := p.outcome(revision, name, now); isTried {
				found = append(found, entry)
			}
		}
	}
	return bounded(found)
}

// followedServices gives the image of each service that follows, or did at the last plan:
// a rollback may have gone to a revision in which it does not.
func (p *planner) followedServices(groups []*group) map[string]tags.Image {
	current := map[string]tags.Image{}
	stable := p.Snapshot.Records[p.status.Stable].Stack
	for _, entry := range p.Stored.Images {
		for _, name := range entry.Services() {
			if service := stable.Service(name); service != nil {
				current[name] = p.imageOf(service)
			}
		}
	}
	for _, g := range groups {
		for _, m := range g.members {
			current[m.Name] = m.image
		}
	}
	return current
}

// leftSinceLastPlan needs no history, of which a stack may keep none.
func (p *planner) leftSinceLastPlan(current map[string]tags.Image) (found []store.TriedImage) {
	if p.status.Rollout != nil {
		return nil
	}
	for _, entry := range p.Stored.Images {
		for _, running := range entry.Running {
			for _, name := range running.Services {
				if outcome := howLeft(tags.Split(running.Image), current[name]); outcome != "" {
					found = append(found, store.TriedImage{Image: running.Image, Outcome: outcome, Index: p.StoredAt})
				}
			}
		}
	}
	return found
}

// outcome says what one revision shows of the image that it had for a service, which is now on another.
func (p *planner) outcome(revision v1alpha1.RevisionStatus, name string, now tags.Image) (store.TriedImage, bool) {
	image, offered := p.offers[revision.ID][name]
	if service := p.Snapshot.Records[revision.Record].Stack.Service(name); service != nil && !offered {
		image = record.ImageOnLine(service, service).String()
	}
	entry, had := store.TriedImage{Image: image, Index: revision.Index}, tags.Split(image)
	switch {
	case revision.WasReady:
		entry.Outcome = howLeft(had, now)
	case revision.Cause == "" || p.failedToPull(revision) || had.Digest == "":
	case revision.Refused && !offered: // One that was offered would be offered again at once.
	case offered, store.FailedService(revision.Cause) == name && had.Repository == now.Repository && had != now:
		entry.Outcome = store.ImageFailed
	}
	return entry, entry.Outcome != ""
}

// howLeft is empty if a service is still on an image, or has moved up from it.
func howLeft(had, now tags.Image) store.TrialOutcome {
	switch {
	case had.Digest == "" || now.Digest == "" || had.Repository != now.Repository || had == now:
		return ""
	case had.Tag == now.Tag:
		return store.ImageReplaced
	case tags.Above(had.Tag, now.Tag):
		return store.ImageRolledBack
	default:
		return ""
	}
}

// failedToPull is false for a follow revision that failed for want of another image than the one that it offered.
func (p *planner) failedToPull(revision v1alpha1.RevisionStatus) bool {
	offer := p.offers[revision.ID]
	return couldNotPull(revision.Cause) && (len(offer) == 0 || offer[store.FailedService(revision.Cause)] != "")
}

// couldNotPull knows the words of the engine's own image store, and those of containerd's.
func couldNotPull(cause string) bool {
	_, rejection, rejected := strings.Cut(cause, "task rejected")
	return rejected &&
		(strings.Contains(rejection, "No such image") || strings.Contains(rejection, "failed to resolve"))
}

// bounded sorts the entries, and keeps the first of each image and outcome, as far as there is room.
func bounded(entries []store.TriedImage) []store.TriedImage {
	var distinct []store.TriedImage
	seen := map[store.TriedImage]bool{}
	for _, entry := range entries {
		if key := (store.TriedImage{Image: entry.Image, Outcome: entry.Outcome}); !seen[key] {
			seen[key], distinct = true, append(distinct, entry)
		}
	}
	slices.SortFunc(distinct, func(a, b store.TriedImage) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Image, b.Image), cmp.Compare(a.Outcome, b.Outcome))
	})
	var kept []store.TriedImage
	perTag := map[string]int{}
	for _, entry := range slices.Backward(distinct) {
		name := tags.Split(entry.Image).Name()
		if perTag[name] < maxTriedPerTag && len(kept) < maxTried {
			perTag[name]++
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

// whyNotAgain is empty for an image that has not had its turn. A digest that failed is the same under any tag.
func (p *planner) whyNotAgain(image tags.Image) (why string) {
	for _, entry := range p.plan.State.Tried {
		switch tried := tags.Split(entry.Image); {
		case tried.Repository != image.Repository || tried.Digest != image.Digest:
		case entry.Outcome == store.ImageFailed:
			return "has failed, and is not offered again"
		case entry.Outcome == store.ImageRolledBack:
			why = "was rolled back, and is not offered again"
		case tried.Tag == image.Tag:
			why = cmp.Or(why, "has run before, and is not offered again")
		}
	}
	return why
}

// bar is the highest version in a group's range that runs, has failed or was rolled back. No lower one is offered.
func (p *planner) bar(g *group) string {
	bar := g.floor.Tag
	raise := func(image tags.Image) {
		if image.Repository == g.repository && tags.Above(image.Tag, bar) && g.allowed.Admits(image.Tag) {
			bar = image.Tag
		}
	}
	for _, m := range g.members {
		raise(m.image)
	}
	for _, entry := range p.plan.State.Tried {
		if entry.Outcome != store.ImageReplaced {
			raise(tags.Split(entry.Image))
		}
	}
	return bar
}
