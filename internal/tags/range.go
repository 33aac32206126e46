package tags

import (
	"cmp"
	"errors"
	"slices"

	"github.com/Masterminds/semver/v3"
)

// The reasons why NewRange fails.
var (
	ErrBadRange   = errors.New("not a range of versions")
	ErrNoVersion  = errors.New("the tag is not a version")
	ErrOutOfRange = errors.New("the tag is outside the range")
)

// Range is the tags that a service may move to: those in a semver range that have the shape of its floor,
// and are not below it.
type Range struct {
	floor      version
	constraint *semver.Constraints
}

// NewRange takes a range such as "~1.4", and the tag that is its floor.
func NewRange(text, floor string) (Range, error) {
	constraint, err := semver.NewConstraint(text)
	if err != nil {
		return Range{}, ErrBadRange
	}
	lowest, ok := parse(floor)
	if !ok {
		return Range{}, ErrNoVersion
	}
	r := Range{floor: lowest, constraint: constraint}
	if !r.admits(lowest) {
		return Range{}, ErrOutOfRange
	}
	return r, nil
}

// Shape is that of every tag in the range.
func (r Range) Shape() Shape { return r.floor.shape }

// Admits reports whether a tag is in the range.
func (r Range) Admits(tag string) bool {
	v, ok := parse(tag)
	return ok && r.admits(v)
}

func (r Range) admits(v version) bool {
	return v.shape == r.floor.shape && v.digits <= r.floor.digits+growth && v.compare(r.floor) >= 0 &&
		r.constraint.Check(semver.New(v.numbers[0], v.numbers[1], v.numbers[2], "", ""))
}

// Newer returns those of the listed tags that are in the range and above the current one, highest first.
func (r Range) Newer(listed []string, current string) []string {
	var newer []string
	for _, tag := range listed {
		if Above(tag, current) && r.Admits(tag) {
			newer = append(newer, tag)
		}
	}
	slices.SortFunc(newer, func(a, b string) int {
		first, _ := parse(a)
		second, _ := parse(b)
		return cmp.Or(second.compare(first), cmp.Compare(a, b))
	})
	return slices.Compact(newer)
}
