package sim

// This file has the part of a story in which services follow their images.

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
)

const (
	// lineVariable gives a followed service's task the number in its manifest, which its image no longer shows.
	lineVariable = "LINE="
	// firstOutOfRange is the lowest tag that no service may move to.
	firstOutOfRange = 10
)

// followMode is what a service follows.
type followMode string

const (
	byVersion followMode = "versions"
	byDigest  followMode = "digests"
)

// following is how web follows its image. It is the zero value if it does not.
type following struct {
	mode followMode
	// both is set if api follows its own in the same way.
	both             bool
	minAge, interval time.Duration
}

func newFollowing(rng random) following {
	return following{
		mode: pick(rng, byVersion, byVersion, byDigest), both: rng.percent(50),
		minAge: pick(rng, 0, 5*time.Second, 15*time.Second), interval: pick(rng, 2*time.Second, 5*time.Second),
	}
}

func (f following) follows(service string) bool {
	return f.mode != "" && (service == web || (service == api && f.both))
}

func (f following) followSetting() string {
	setting := fmt.Sprintf("minAge: %s, interval: %s", f.minAge, f.interval)
	if f.mode == byVersion {
		setting += fmt.Sprintf(`, semver: "<%d"`, firstOutOfRange)
	}
	return "follow: {" + setting + "}"
}

// imageOf names the image that a release runs. Several lines can come to one tag.
func (f following) imageOf(r release) release {
	if f.mode == byVersion && r.newer != 0 {
		return release{service: r.service, number: r.newer}
	}
	return r
}

// withImage is the release that runs an image in place of a line's own.
func (f following) withImage(line, image release) release {
	if line.newer = image.newer; image.number != line.number {
		line.newer = image.number
	}
	return line
}

// isBelow compares two images of one service. Builds of different tags have no order.
func (f following) isBelow(a, b release) bool {
	if f.mode == byDigest {
		return a.number == b.number && a.newer < b.newer
	}
	return a.number < b.number
}

func (s *story) flawOf(r release) flaw { return s.flaws[s.imageOf(r)] }

// parseImage is parseRelease, but also tells the builds of a tag apart.
func (s *story) parseImage(reference string) release {
	image := parseRelease(reference)
	if _, digest, pinned := strings.Cut(reference, "@"); pinned {
		image.newer = s.laterBuilds[digest]
	}
	return image
}

// releaseOf gives the zero value for a task that is not a service's.
func (s *story) releaseOf(template *swarm.TaskSpec) release {
	image := s.parseImage(template.ContainerSpec.Image)
	for _, variable := range template.ContainerSpec.Env {
		if number, isLine := strings.CutPrefix(variable, lineVariable); isLine {
			return s.withImage(release{service: image.service, number: must(strconv.Atoi(number))}, image)
		}
	}
	return image
}
