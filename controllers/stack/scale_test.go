package stack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Every write is a round of Raft, so their number is what a deploy costs the swarm.
func TestWritesOfOursDoNotGrowWithTheServices(t *testing.T) {
	for _, services := range []int{3, 500} {
		t.Run(fmt.Sprint(services), func(t *testing.T) {
			w := newWorld(t)
			var file strings.Builder
			file.WriteString("services:\n  first: {image: 'app:$1', deploy: {replicas: 0}}\n")
			for i := range services - 1 {
				fmt.Fprintf(&file, "  s%d: {image: 'app:1', deploy: {replicas: 0}}\n", i)
			}
			for _, c := range []struct {
				tag                 string
				toServices, configs int
			}{{"1", services, 6}, {"1", 0, 5}, {"2", 1, 6}} {
				w.store(file.String(), c.tag).await(v1alpha1.PhaseReady)
				writes := slices.DeleteFunc(w.Writes(), func(e engine.Event) bool { return strings.HasPrefix(e.Name, v1alpha1.ControllerNamePrefix) })
				if len(writes.To(engine.TypeService)) != c.toServices || len(writes.To(engine.TypeConfig)) > c.configs {
					t.Errorf("%d writes to services, and these to configs: %q", len(writes.To(engine.TypeService)), writes.To(engine.TypeConfig).Strings())
				}
			}
		})
	}
}
