package plan

import (
	"maps"
	"slices"
)

// numberWaves numbers the members from 1, each after all the members that it depends
// on, directly or through services that are not members. A cycle is cut where it closes.
func numberWaves(members []string, dependsOn func(service string) []string) map[string]int {
	waves := make(map[string]int, len(members))
	for _, member := range members {
		waves[member] = 0
	}
	depths := map[string]int{}
	var depth func(service string) int
	depth = func(service string) int {
		if known, visited := depths[service]; visited {
			return known
		}
		depths[service] = 0
		deepest := 0
		for _, dependency := range dependsOn(service) {
			deepest = max(deepest, depth(dependency))
		}
		if _, member := waves[service]; member {
			deepest++
		}
		depths[service] = deepest
		return deepest
	}
	for _, member := range slices.Sorted(maps.Keys(waves)) {
		waves[member] = depth(member)
	}
	return waves
}
