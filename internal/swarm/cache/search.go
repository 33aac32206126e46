package cache

import (
	"slices"
	"strings"
)

// NamesInOtherCase lists the names of the known configs that differ from name only in case, sorted.
// Swarm takes them for one name, but none of its filters finds them.
func (c *Cache) NamesInOtherCase(name string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var names []string
	for other := range c.configs.byName {
		if other != name && strings.EqualFold(other, name) {
			names = append(names, other)
		}
	}
	slices.Sort(names)
	return names
}

// HasLabel reports whether any config of a group had a label when it was last fetched.
func (c *Cache) HasLabel(group Group, label string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.configs.byGroup[group] {
		if e.config != nil && e.config.Spec.Labels[label] != "" {
			return true
		}
	}
	return false
}
