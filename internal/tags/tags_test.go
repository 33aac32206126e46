package tags_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/stackop/stackop/internal/tags"
)

func TestSplit(t *testing.T) {
	for reference, want := range map[string]tags.Image{
		"app":                         {Repository: "app"},
		"app:1":                       {Repository: "app", Tag: "1"},
		"a.example:5000/app":          {Repository: "a.example:5000/app"},
		"a.example:5000/app@sha256:0": {Repository: "a.example:5000/app", Digest: "sha256:0"},
		"[::1]:5000/app:v1@sha256:0":  {Repository: "[::1]:5000/app", Tag: "v1", Digest: "sha256:0"},
	} {
		if got := tags.Split(reference); got != want || got.String() != reference {
			t.Errorf("%s: got %#v", reference, got)
		}
	}
}

func TestNewer(t *testing.T) {
	for name, c := range map[string]struct{ semver, floor, listed, want string }{
		"numbers, not text":         {"~1.4", "1.4.0", "1.4.2 1.4.10 1.4.9 1.4.0 1.3.9 1.5.0", "1.4.10 1.4.9 1.4.2"},
		"a suffix is no prerelease": {"^1", "1.4.0-alpine", "1.5.0 1.5.0-alpine 1.6.0-alpine3.20 1.7.0-slim", "1.5.0-alpine"},
		"no prerelease of a plain":  {">=1", "1.4.0", "1.5.0-rc1 1.5.0_1 1.4.1", "1.4.1"},
		"the prefix":                {"*", "v1.4.0", "2.0.0 v1.5.0 V1.6.0 vv1.7.0", "v1.5.0"},
		"as many components":        {">=1", "1.4", "2 1.5 1.5.1 1.5.1.1", "1.5"},
		"a date is no version":      {">=1", "1.4.0", "20240101 20240101.0.0 latest 1..2 1.4.", ""},
		"nor for one component":     {">=16", "16", "17 100 20240101 1234567", "100 17"},
		"unless the floor is one":   {"*", "20240101", "20240301 20231231", "20240301"},
		"leading zeros":             {">=22", "22.04", "22.4 22.10 24.04", "24.04 22.10"},
		"a gap in the range":        {"^1, !=1.5.0", "1.4.0", "1.5.0 1.4.1 1.4.1", "1.4.1"},
		"too large a number":        {"^1", "1.4.0", "1.99999999999999999999.0", ""},
	} {
		r, err := tags.NewRange(c.semver, c.floor)
		if got := strings.Join(r.Newer(strings.Fields(c.listed), c.floor), " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadRanges(t *testing.T) {
	for _, c := range []struct {
		semver, floor string
		want          error
	}{
		{"newest", "1.4.0", tags.ErrBadRange}, {"~1.4", "latest", tags.ErrNoVersion},
		{"~1.4", "1.4.0.1", tags.ErrNoVersion}, {"~1.4", "1.5.0", tags.ErrOutOfRange},
	} {
		if _, err := tags.NewRange(c.semver, c.floor); !errors.Is(err, c.want) {
			t.Errorf("%s from %s: got %v", c.semver, c.floor, err)
		}
	}
}

func TestNewerOnlyMovesUpWhateverTheOrder(t *testing.T) {
	tag := rapid.OneOf(rapid.StringMatching(`v?[0-2](\.0?[0-9]){0,3}(-alpine)?`), rapid.StringMatching(`1\.[0-9]\.[0-9]`), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		current := fmt.Sprintf("1.%d.%d", rapid.IntRange(0, 9).Draw(t, "minor"), rapid.IntRange(0, 9).Draw(t, "patch"))
		listed := rapid.SliceOf(tag).Draw(t, "listed")
		r, _ := tags.NewRange("^1", "1.0.0")
		newer := r.Newer(listed, current)
		for i, tag := range newer {
			if !tags.Above(tag, current) || tags.Above(current, tag) || !strings.HasPrefix(tag, "1.") || (i > 0 && tags.Above(tag, newer[i-1])) {
				t.Fatalf("from %s: %q", current, newer)
			}
		}
		if again := r.Newer(rapid.Permutation(listed).Draw(t, "shuffled"), current); !slices.Equal(again, newer) {
			t.Fatalf("got %q, and then %q", newer, again)
		}
	})
}
