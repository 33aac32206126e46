package stack_test

import (
	"fmt"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

// A task that exits 0 before it is healthy reads as running for a moment. Each
// interval puts that moment at another point between two passes.
func TestTaskThatWasNeverHealthyNeverPasses(t *testing.T) {
	const file = `
	x-stackop: {rollout: {retries: 0, deadline: 30s, $1}}
	services:
	  web:
	    image: app:$2
	    healthcheck: {test: [CMD, ok], interval: $3, retries: 1}
	    deploy: {update_config: {monitor: 10ms}}`
	for rollout, writes := range map[string][]string{"soak: 0s": nil, "strategy: Rolling": {"update web", "update web"}} {
		for i := range 13 {
			interval := fmt.Sprintf("%dms", 2000+20*i)
			t.Run(rollout+" "+interval, func(t *testing.T) {
				w := newWorld(t)
				w.Push("app:sick", "MODE=unhealthy")
				w.deploy(file, rollout, "1", interval)
				w.store(file, rollout, "sick", interval).await(v1alpha1.PhaseFailed)
				w.wrote(writes...)
			})
		}
	}
}
