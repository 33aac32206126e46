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
