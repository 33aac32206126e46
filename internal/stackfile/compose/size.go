package compose

import (
	"encoding/json"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

// MaxRepeatedBytes bounds what the services copy, between them, from the rest of the manifest.
const MaxRepeatedBytes = 32 << 20

// checkSize keeps a small manifest from making huge specs. Like an alias, each
// service gets its own copy of the stack's rollout, of the options of its
// volumes, of the names that it uses and of the variables that it passes on.
func (c *converter) checkSize(services []*tree.Node) error {
	copied := map[use]int{}
	for _, section := range []string{"networks", "configs", "secrets"} {
		for _, entry := range c.root.Get(section).Children() {
			copied[use{section, entry.Key}] = len(entry.Get("name").String())
		}
	}
	for _, volume := range c.root.Get("volumes").Children() {
		copied[use{"volumes", volume.Key}] = approximateBytes(volume)
	}
	rollout, _ := json.Marshal(c.settings.Rollout) // it was decoded from JSON
	total := 0
	for _, n := range services {
		total += len(rollout)
		for _, m := range mentions(n) {
			total += copied[m.use]
		}
		for _, variable := range n.Get("environment").Children() {
			if variable.String() == "" {
				total += len(c.variables.Values[variable.Key])
			}
		}
		if total > MaxRepeatedBytes {
			return n.Errorf("the services repeat more than %d bytes of volumes, variables and rollout settings; "+
				"shorten those, or split the stack", MaxRepeatedBytes)
		}
	}
	return nil
}

// approximateBytes is roughly the memory that a copy of n takes.
func approximateBytes(n *tree.Node) int {
	const overhead = 32
	total := overhead + len(n.Key) + len(n.Text)
	for _, child := range n.Children() {
		total += approximateBytes(child)
	}
	return total
}
