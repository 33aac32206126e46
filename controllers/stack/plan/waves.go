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

// together returns dependencies that put each pair in one wave, unless depends_on orders the two.
// Each of a pair then waits for all that the other does.
func together(dependsOn func(string) []string, pairs [][2]string) func(string) []string {
	groups := map[string][]string{}
	groupOf := func(service string) []string {
		if group := groups[service]; group != nil {
			return group
		}
		return []string{service}
	}
	merged := func(service string) (all []string) {
		for _, member := range groupOf(service) {
			all = append(all, dependsOn(member)...)
		}
		return all
	}
	ordered := func(a, b string) bool {
		return slices.ContainsFunc(groupOf(b), func(member string) bool { return reaches(a, member, merged) })
	}
	for _, pair := range pairs {
		if a, b := pair[0], pair[1]; !slices.Contains(groupOf(a), b) && !ordered(a, b) && !ordered(b, a) {
			group := slices.Concat(groupOf(a), groupOf(b))
			for _, member := range group {
				groups[member] = group
			}
		}
	}
	return merged
}

// reaches reports whether one or more steps lead from one service to another.
func reaches(from, to string, step func(string) []string) bool {
	seen := map[string]bool{}
	for queue := slices.Clone(step(from)); len(queue) > 0; queue = queue[1:] {
		if queue[0] == to {
			return true
		}
		if !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, step(queue[0])...)
		}
	}
	return false
}
