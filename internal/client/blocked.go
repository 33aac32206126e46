package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// ErrBlocked means that the controllers run, and cannot go on with a stack. Its requests stay stored.
var ErrBlocked = errors.New("the controllers cannot go on")

// Blockage is why the controllers cannot go on with a stack.
type Blockage struct {
	Stack, Reason string
}

// Err is ErrBlocked, with the stack and the reason.
func (b Blockage) Err() error { return fmt.Errorf("%w with %s: %s", ErrBlocked, b.Stack, b.Reason) }

// Blockages lists the stacks that are blocked, sorted by name. They may have no Status.
func (c Client) Blockages(ctx context.Context) ([]Blockage, error) {
	return c.blockages(ctx, engine.Filter{Labels: []string{v1alpha1.LabelBlocked}})
}

// Blockage returns nil if the stack is not blocked.
func (c Client) Blockage(ctx context.Context, stack string) (*Blockage, error) {
	filter := engine.Filter{Labels: []string{v1alpha1.LabelBlocked, v1alpha1.LabelStack + "=" + stack}}
	found, err := c.blockages(ctx, filter)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// blockages gives, for each stack, the reason that was written last.
func (c Client) blockages(ctx context.Context, filter engine.Filter) ([]Blockage, error) {
	requests, err := c.Engine.Configs(ctx, filter)
	slices.SortFunc(requests, func(a, b swarm.Config) int {
		return cmp.Or(cmp.Compare(a.Spec.Labels[v1alpha1.LabelStack], b.Spec.Labels[v1alpha1.LabelStack]),
			cmp.Compare(b.Version.Index, a.Version.Index))
	})
	var found []Blockage
	for _, request := range requests {
		labels := request.Spec.Labels
		found = append(found, Blockage{labels[v1alpha1.LabelStack], labels[v1alpha1.LabelBlocked]})
	}
	return slices.CompactFunc(found, func(a, b Blockage) bool { return a.Stack == b.Stack }), err
}

// blockageMonitor tells how long a stack has been blocked with its Status standing still.
// While that is still being stored, the rollout's own deadlines end the wait.
type blockageMonitor struct {
	reason  string
	reading v1alpha1.Instant
	since   time.Time
}

// checkBlockage tells OnDelay of each new reason, and fails once waiting has been of no use for maxSilence.
func (f Follower) checkBlockage(ctx context.Context, m *blockageMonitor) error {
	blockage, err := f.Blockage(ctx, f.Stack)
	if err != nil {
		return err
	}
	if blockage == nil {
		*m = blockageMonitor{}
		return nil
	}
	status, err := f.Status(ctx, f.Stack)
	if err != nil {
		return err
	}
	if blockage.Reason != m.reason {
		m.reason = blockage.Reason
		f.delayed(blockage.Err().Error())
	}
	if reading := cmp.Or(status, &v1alpha1.StackStatus{}).Clock.Reading; m.since.IsZero() || reading != m.reading {
		m.reading, m.since = reading, f.Clock.Now()
	}
	if f.Clock.Since(m.since) >= maxSilence {
		return blockage.Err()
	}
	return nil
}

func (f Follower) delayed(why string) {
	if f.OnDelay != nil {
		f.OnDelay(why)
	}
}
