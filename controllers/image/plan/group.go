package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackop/stackop/controllers/stack/record"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/tags"
)

// group is the services of the revision in force that follow the same images, and so move in one revision.
type group struct {
	groupKey
	// floor is the lowest of their image lines, and allowed the range from there if they follow versions.
	floor   tags.Image
	allowed tags.Range
	// members are sorted by the version that they are on, lowest first.
	members          []member
	minAge, interval time.Duration
}

// groupKey has a range and a shape where versions are followed, and a tag where digests are.
type groupKey struct {
	repository, semver, tag string
	shape                   tags.Shape
}

type member struct {
	*spec.Service
	image tags.Image
}

// groups are in the order of their first services' names.
func (p *planner) groups() []*group {
	var groups []*group
	byKey := map[groupKey]*group{}
	stable := p.Snapshot.Records[p.status.Stable].Stack
	for i := range stable.Services {
		service := &stable.Services[i]
		if service.Follow == nil {
			continue
		}
		own := groupOf(member{service, p.imageOf(service)})
		if g := byKey[own.groupKey]; g != nil {
			g.join(own)
		} else {
			byKey[own.groupKey], groups = own, append(groups, own)
		}
	}
	return groups
}

// imageOf is the image that a service of the revision in force is on. What a rollout writes counts once that has ended.
func (p *planner) imageOf(service *spec.Service) tags.Image {
	if p.status.Rollout != nil {
		return record.ImageOnLine(service, service)
	}
	return record.ImageOnLine(service, cmp.Or(record.Current(p.Snapshot, service), service))
}

func groupOf(m member) *group {
	follow := m.Follow.WithDefaults()
	g := &group{
		groupKey: groupKey{repository: m.image.Repository, tag: m.image.Tag},
		floor:    record.ImageOnLine(m.Service, nil), members: []member{m},
		minAge: follow.MinAge.Duration, interval: follow.Interval.Duration,
	}
	if follow.Semver == "" {
		return g
	}
	// The manifest was checked for this. Only a Record that was made from a live service can have another line.
	if allowed, err := tags.NewRange(follow.Semver, g.floor.Tag); err == nil {
		g.semver, g.tag, g.shape, g.allowed = follow.Semver, "", allowed.Shape(), allowed
	}
	return g
}

func (g *group) join(other *group) {
	if tags.Above(g.floor.Tag, other.floor.Tag) {
		g.floor, g.allowed = other.floor, other.allowed
	}
	g.minAge, g.interval = max(g.minAge, other.minAge), min(g.interval, other.interval)
	joining := other.members[0]
	at := slices.IndexFunc(g.members, func(m member) bool { return tags.Above(m.image.Tag, joining.image.Tag) })
	if at < 0 {
		at = len(g.members)
	}
	g.members = slices.Insert(g.members, at, joining)
}

// movers are the members for which an image is a step up: a higher version, or another digest of their tag.
func (g *group) movers(to tags.Image) []member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m member) bool {
		return !tags.Above(to.Tag, m.image.Tag) && (to.Tag != m.image.Tag || to.Digest == m.image.Digest)
	})
}

// entry is the group's entry in the state, with nothing yet from a registry.
func (g *group) entry() store.FollowedImage {
	entry := store.FollowedImage{Floor: g.floor.Name(), Semver: g.semver}
	for _, m := range g.members {
		i := slices.IndexFunc(entry.Running, func(r store.RunningImage) bool { return r.Image == m.image.String() })
		if i < 0 {
			i, entry.Running = len(entry.Running), append(entry.Running, store.RunningImage{Image: m.image.String()})
		}
		entry.Running[i].Services = append(entry.Running[i].Services, m.Name)
	}
	return entry
}

// storedEntry is the group's entry from the last plan. It prefers one with the same floor, and otherwise
// takes that of one of its services, so that a new floor or range does not start minAge again.
func (p *planner) storedEntry(g *group) store.FollowedImage {
	var found store.FollowedImage
	for _, entry := range p.Stored.Images {
		services := entry.Services()
		shares := slices.ContainsFunc(g.members, func(m member) bool { return slices.Contains(services, m.Name) })
		switch {
		case tags.Split(entry.Floor).Repository != g.repository || !shares:
		case entry.Floor == g.floor.Name() && entry.Semver == g.semver:
			return entry
		default:
			found = entry
		}
	}
	return found
}
