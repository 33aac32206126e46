package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/controllers/stack/assess"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
)

const (
	maxSightings = 16
	// checkpoints is how often the clock is stored during one wait, which bounds what a takeover adds to it.
	checkpoints = 8

	// An image that no node could pull is offered again after an interval, and then after twice as long each time.
	shortestRetry, longestRetry = 10 * time.Second, 24 * time.Hour
)

// sighting returns nil if the tag has none.
func (c *choice) sighting(tag string) *store.Sighting {
	for i := range c.Sightings {
		if tags.Split(c.Sightings[i].Image).Tag == tag {
			return &c.Sightings[i]
		}
	}
	return nil
}

func (c *choice) keepSightings(keep func(tags.Image) bool) {
	c.Sightings = slices.DeleteFunc(c.Sightings, func(s store.Sighting) bool { return !keep(tags.Split(s.Image)) })
}

// sight returns an image's sighting, which starts now if the tag is new or has moved. It is stored
// only if the image has to wait.
func (p *planner) sight(g *group, c *choice, image tags.Image) store.Sighting {
	c.keepSightings(func(other tags.Image) bool { return other.Tag != image.Tag || other == image })
	if known := c.sighting(image.Tag); known != nil {
		p.countPullFailures(g, known)
		return *known
	}
	seen := store.Sighting{Image: image.String(), Since: p.now}
	p.countPullFailures(g, &seen)
	if g.minAge > 0 || seen.PullFailures > 0 {
		c.Sightings = thinned(append(c.Sightings, seen))
	}
	return seen
}

func (p *planner) countPullFailures(g *group, seen *store.Sighting) {
	for _, revision := range p.status.Revisions {
		if revision.Index > seen.FailedIndex && p.failedToPull(revision) &&
			slices.Contains(slices.Collect(maps.Values(p.offers[revision.ID])), seen.Image) {
			seen.PullFailures++
			seen.FailedIndex, seen.RetryAt = revision.Index, p.now.Add(retryWait(g, *seen))
		}
	}
}

func retryWait(g *group, seen store.Sighting) time.Duration {
	wait := max(g.interval, shortestRetry)
	for n := 1; n < seen.PullFailures && wait < longestRetry; n++ {
		wait *= 2
	}
	return min(wait, longestRetry)
}

// thinned makes room by dropping the sighting that leaves the shortest gap, and never the oldest or the newest.
// So however often images are pushed, some grow old enough, at about even intervals.
func thinned(sightings []store.Sighting) []store.Sighting {
	if len(sightings) <= maxSightings {
		return sightings
	}
	gap := func(i int) time.Duration { return sightings[i+1].Since.Sub(sightings[i-1].Since) }
	drop := 1
	for i := 2; i < len(sightings)-1; i++ {
		if gap(i) < gap(drop) {
			drop = i
		}
	}
	return slices.Delete(sightings, drop, drop+1)
}

// isOldEnough is false of nil.
func (p *planner) isOldEnough(g *group, seen *store.Sighting) bool {
	return seen != nil && p.now >= seen.Since.Add(g.minAge)
}

// timeSightings asks for a pass when a wait ends, and for the clock to be stored meanwhile.
func (p *planner) timeSightings(g *group, sightings []store.Sighting) {
	await := func(left, whole time.Duration) {
		if left > 0 {
			p.requeue(left)
			p.checkpoint = assess.Sooner(p.checkpoint, max(whole/checkpoints, time.Second))
		}
	}
	for _, seen := range sightings {
		await(seen.Since.Add(g.minAge).Sub(p.now), g.minAge)
		await(seen.RetryAt.Sub(p.now), retryWait(g, seen))
	}
}
