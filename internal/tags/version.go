package tags

import (
	"slices"
	"strconv"
	"strings"
)

const (
	maxComponents = 3
	// growth is how many more digits a first number may have than the floor's. A longer one is a date or a commit.
	growth = 2
)

// version is a tag such as v1.4.0-alpine. Its suffix names a variant of the image, and is no prerelease.
type version struct {
	shape   Shape
	numbers [maxComponents]uint64
	// digits is the length of the first number, as written.
	digits int
}

// Shape is all of a version but its numbers. Only versions of one shape can be compared.
type Shape struct {
	prefix, suffix string
	components     int
}

func parse(tag string) (v version, ok bool) {
	rest, prefixed := strings.CutPrefix(tag, "v")
	if prefixed {
		v.shape.prefix = "v"
	}
	if end := strings.IndexAny(rest, "-_"); end >= 0 {
		rest, v.shape.suffix = rest[:end], rest[end:]
	}
	for component := range strings.SplitSeq(rest, ".") {
		number, err := strconv.ParseUint(component, 10, 63)
		if err != nil || v.shape.components == maxComponents {
			return version{}, false
		}
		if v.shape.components == 0 {
			v.digits = len(component)
		}
		v.numbers[v.shape.components] = number
		v.shape.components++
	}
	return v, true
}

func (v version) compare(other version) int { return slices.Compare(v.numbers[:], other.numbers[:]) }

// Above reports whether both tags are versions of one shape, and the first is the higher.
func Above(tag, other string) bool {
	a, isVersion := parse(tag)
	b, otherIsVersion := parse(other)
	return isVersion && otherIsVersion && a.shape == b.shape && a.compare(b) > 0
}
