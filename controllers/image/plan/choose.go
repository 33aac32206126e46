package plan

import (
	"cmp"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
)

// maxUnfit is how many of the highest tags may be of no use before the search ends. Each costs a lookup.
const maxUnfit = 5

// choice is a group's entry in the state. If it has movers, they may be offered its image now.
type choice struct {
	store.FollowedImage
	image  tags.Image
	movers []string
}

// finding is what a registry's answers show of one tag. At most one of the last four fields is set.
type finding struct {
	image tags.Image
	// unanswered is set while an answer is still to come, and failure if the registry gave none.
	unanswered bool
	failure    string
	// running is set if it would move no service, and unfit says why it cannot be offered.
	running bool
	unfit   string
}

// choose finds the highest image that a group may move to now, or else says what the nearest one waits for.
func (p *planner) choose(g *group) choice {
	stored := p.storedEntry(g)
	c := choice{FollowedImage: g.entry()}
	c.Sightings = slices.Clone(stored.Sightings)

	switch stop := p.search(g, &c); {
	case stop.unanswered:
		c.Candidate, c.Waiting, c.Error, c.Sightings = stored.Candidate, stored.Waiting, stored.Error, stored.Sightings
	case stop.failure != "":
		c.Candidate, c.Waiting, c.Error = "", "", steady(stored.Error, stop.failure)
	case c.Candidate == stored.Candidate:
		c.Waiting = steady(stored.Waiting, c.Waiting)
	}
	p.timeSightings(g, c.Sightings)
	return c
}

// search goes down the tags. It notes a sighting of the highest that is fit. While that one is too young, it
// looks only at those that it has seen for long enough. It returns the finding that cut it short, if any.
func (p *planner) search(g *group, c *choice) finding {
	candidates, stop := p.candidates(g)
	if stop.unanswered || stop.failure != "" {
		return stop
	}
	c.keepSightings(func(image tags.Image) bool { return slices.Contains(candidates, image.Tag) })
	foundFit := false
	for i, tag := range candidates {
		if (foundFit || i >= maxUnfit) && !p.isOldEnough(g, c.sighting(tag)) {
			continue
		}
		f := p.examine(g, tag)
		switch {
		case f.unanswered || f.failure != "":
			return f
		case f.running || f.unfit != "":
			c.keepSightings(func(image tags.Image) bool { return image.Tag != tag })
			if c.Candidate == "" && !f.running {
				c.Candidate, c.Waiting = f.image.String(), f.unfit
			}
		case p.consider(g, c, f.image, foundFit):
			return finding{}
		default:
			foundFit = true
		}
	}
	return finding{}
}

// consider notes a fit image as the group's candidate, and reports whether the search ends with it.
func (p *planner) consider(g *group, c *choice, image tags.Image, hasHigher bool) (last bool) {
	seen := p.sight(g, c, image)
	if !p.isOldEnough(g, &seen) {
		if !hasHigher {
			c.image, c.Candidate = image, image.String()
			c.Waiting = "waits until it has been known for " + g.minAge.String() + " (follow.minAge)"
		}
		return false
	}
	c.image, c.Candidate = image, image.String()
	if seen.RetryAt > p.now {
		c.Waiting = "could not be pulled by a node, and is offered again after " + retryWait(g, seen).String()
		return true
	}
	for _, m := range g.movers(image) {
		c.movers = append(c.movers, m.Name)
	}
	return true
}

// candidates are the tags that a group might move to, highest first.
func (p *planner) candidates(g *group) ([]string, finding) {
	if g.semver == "" {
		return []string{g.tag}, finding{}
	}
	answer, known := p.ask(Ask{Question: Question{Tags, g.repository}, Interval: g.interval})
	if !known {
		return nil, finding{unanswered: true}
	}
	if answer.Failure != "" {
		return nil, finding{failure: "cannot list the tags of " + g.repository + ": " + answer.Failure}
	}
	bar := p.bar(g)
	newer := g.allowed.Newer(answer.Tags, g.members[0].image.Tag)
	return slices.DeleteFunc(newer, func(tag string) bool { return tags.Above(bar, tag) }), finding{}
}

func (p *planner) examine(g *group, tag string) finding {
	image := tags.Image{Repository: g.repository, Tag: tag}
	ask := Ask{Question: Question{Digest, image.Name()}, Interval: g.interval}
	f := p.readDigest(g, image, ask)
	if f.isFit() && g.semver == "" {
		// Digests have no order, so only the time of the question shows that this one is the newer.
		ask.NotBefore = p.lastPinned()
		f = p.readDigest(g, image, ask)
	}
	if f.isFit() {
		return p.checkPlatforms(g, f.image)
	}
	return f
}

func (f finding) isFit() bool { return f == finding{image: f.image} }

func (p *planner) readDigest(g *group, image tags.Image, ask Ask) finding {
	answer, known := p.ask(ask)
	image.Digest = answer.Digest
	switch {
	case !known:
		return finding{unanswered: true}
	case answer.Missing && g.semver != "":
		return finding{image: image, unfit: "cannot be pulled yet: " + answer.Failure}
	case answer.Failure != "":
		return finding{failure: "cannot read the digest of " + image.Name() + ": " + answer.Failure}
	case len(g.movers(image)) == 0:
		return finding{image: image, running: true}
	default:
		return finding{image: image, unfit: p.whyNotAgain(image)}
	}
}

// checkPlatforms asks the engine, so it also shows that the engine can get the manifest.
func (p *planner) checkPlatforms(g *group, image tags.Image) finding {
	answer, known := p.ask(Ask{Question: Question{Platforms, image.String()}, Interval: g.interval})
	switch {
	case !known:
		return finding{unanswered: true}
	case answer.Missing:
		return finding{image: image, unfit: "cannot be pulled yet: " + answer.Failure}
	case answer.Failure != "":
		return finding{failure: "cannot read the manifest of " + image.Name() + ": " + answer.Failure}
	}
	for _, m := range g.movers(image) {
		if p.hasNode(m, nil) && !p.hasNode(m, answer.Platforms) {
			return finding{image: image, unfit: "has no build yet for the platform of any node that can run " + m.Name}
		}
	}
	return finding{image: image}
}

func (p *planner) hasNode(m member, platforms []swarm.Platform) bool {
	task := m.Spec.TaskTemplate
	placement := *cmp.Or(task.Placement, &swarm.Placement{})
	placement.Platforms, task.Placement = platforms, &placement
	return len(p.Nodes.Available(task)) > 0
}
