package plan

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestWavesFollowEveryPathAndSkipNoNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dependsOn, reaches := map[string][]string{}, map[string][]string{}
		var members []string
		for i := range rapid.IntRange(1, 12).Draw(t, "services") {
			name := fmt.Sprint(i)
			for j := range i {
				if other := fmt.Sprint(j); rapid.IntRange(0, 3).Draw(t, "edge") == 0 {
					dependsOn[name] = append(dependsOn[name], other)
					reaches[name] = append(append(reaches[name], other), reaches[other]...)
				}
			}
			if rapid.Bool().Draw(t, "member") {
				members = append(members, name)
			}
		}
		waves := numberWaves(members, func(name string) []string { return dependsOn[name] })
		for _, name := range members {
			latest := 0
			for _, other := range reaches[name] {
				latest = max(latest, waves[other])
			}
			if waves[name] != latest+1 {
				t.Fatalf("%s is in wave %d, and what it needs ends with wave %d", name, waves[name], latest)
			}
		}
	})
}

func TestWavesEndOnACycle(t *testing.T) {
	waves := numberWaves([]string{"a", "b"}, func(name string) []string { return map[string][]string{"a": {"b"}, "b": {"a"}}[name] })
	if waves["a"]+waves["b"] != 3 {
		t.Errorf("got %v", waves)
	}
}

// Whatever hands over to whatever, depends_on still holds.
func TestHandoversShareAWaveUnlessOrdered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e", "f"}
		edges := map[string][]string{}
		for i, name := range names[1:] {
			edges[name] = rapid.SliceOfN(rapid.SampledFrom(names[:i+1]), 0, 2).Draw(t, name)
		}
		dependsOn := func(name string) []string { return edges[name] }
		pairs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) [2]string {
			return [2]string(rapid.Permutation(names).Draw(t, "pair")[:2])
		}), 1, 3).Draw(t, "pairs")

		waves := numberWaves(names, together(dependsOn, pairs))
		for name, others := range edges {
			for _, other := range others {
				if waves[name] <= waves[other] {
					t.Fatalf("%s depends on %s: %v", name, other, waves)
				}
			}
		}
		a, b := pairs[0][0], pairs[0][1]
		if ordered := reaches(a, b, dependsOn) || reaches(b, a, dependsOn); (waves[a] != waves[b]) != ordered {
			t.Fatalf("%s and %s: %v", a, b, waves)
		}
	})
}
