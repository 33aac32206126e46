package stack

import (
	"context"
	"fmt"
	"time"

	"github.com/stackop/stackop/controllers/stack/load"
)

// PollInterval implements manager.Poller.
func (*Controller) PollInterval() time.Duration { return 10 * time.Second }

// Poll returns the stacks whose services or task counts have moved since the
// last call. Swarm has no task events, and this costs one call however many stacks there are.
func (c *Controller) Poll(ctx context.Context) ([]string, error) {
	counts, err := c.engine.ServiceCounts(ctx)
	if err != nil {
		return nil, fmt.Errorf("counting tasks: %w", err)
	}
	c.cache.InvalidateNodes()
	sums := make(map[string]uint64, len(c.polled))
	for _, count := range counts {
		// A version is unique to its service, so it weighs that service's counts.
		sums[count.Stack] += count.Version * (1 + count.Running<<16 + count.Desired<<40)
	}
	var moved []string
	for _, group := range c.cache.Groups() {
		if group.Index == load.Index.Name && group.Key != "" && sums[group.Key] != c.polled[group.Key] {
			moved = append(moved, group.Key)
		}
	}
	c.polled = sums
	return moved, nil
}
