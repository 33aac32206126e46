package stack

import (
	"context"
	"fmt"
	"time"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
)

// PollInterval implements manager.Poller.
func (*Controller) PollInterval() time.Duration { return 10 * time.Second }

// taskCount is what a poll can tell of one service's tasks.
type taskCount struct{ running, desired uint64 }

// Poll returns the stacks whose services or task counts differ from what the last call or the last pass saw.
// Swarm has no task events, and this costs one call however many stacks there are.
func (c *Controller) Poll(ctx context.Context) ([]string, error) {
	counts, err := c.engine.ServiceCounts(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot count the tasks: %w", err)
	}
	c.cache.InvalidateNodes()
	seen, outdated := c.takeSeen(), map[string]bool{}
	sums := make(map[string]uint64, len(c.polled))
	var moved []string
	for _, count := range counts {
		// Nothing else leads to a stack that has lost all its configs in the middle of a rollout.
		if count.InRollout && count.Stack != "" && !c.cache.HasGroup(load.Group(count.Stack)) {
			moved = append(moved, count.Stack)
		}
		// A version is unique to its service, so it weighs that service's counts.
		sums[count.Stack] += count.Version * (1 + count.Running<<16 + count.Desired<<40)
		if was, ok := seen[count.ID]; ok && was != (taskCount{count.Running, count.Desired}) {
			outdated[count.Stack] = true
		}
	}
	for _, group := range c.cache.Groups() {
		stack := group.Key
		if group.Index == load.Index.Name && stack != "" && (sums[stack] != c.polled[stack] || outdated[stack]) {
			moved = append(moved, stack)
		}
	}
	c.polled = sums
	return moved, nil
}

// noteSeen keeps a pass's counts for the next poll. Two polls can count the same, though a pass between them
// saw a task that has since gone.
func (c *Controller) noteSeen(snap *snapshot.Stack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, service := range snap.Services {
		running, desired := service.Listed()
		c.seen[service.ID] = taskCount{running, desired}
	}
}

func (c *Controller) takeSeen() map[string]taskCount {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.seen
	c.seen = map[string]taskCount{}
	return seen
}
