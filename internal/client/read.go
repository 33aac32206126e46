package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Status reads a stack's status. It is nil if there is none, or if it is damaged.
func (c Client) Status(ctx context.Context, stack string) (*v1alpha1.StackStatus, error) {
	config, err := c.Engine.Config(ctx, store.StatusName(stack))
	switch {
	case errors.Is(err, engine.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case store.Newer(config):
		return nil, errors.New("the controllers are newer than this program, which cannot read their status: " +
			"upgrade it")
	}
	return store.StatusOf(config).State, nil
}

// AwaitStatus is Status, except that it waits for the first status of a stack whose first revision has just been
// stored. It returns nil if there is no such stack.
func (c Client) AwaitStatus(ctx context.Context, stack string) (*v1alpha1.StackStatus, error) {
	status, err := c.Status(ctx, stack)
	if err != nil || status != nil {
		return status, err
	}
	mayHaveRevision := func() bool {
		revisions, err := c.Engine.Configs(ctx, labelled(v1alpha1.KindStack, stack))
		return err != nil || len(revisions) > 0
	}
	if !mayHaveRevision() {
		return nil, nil
	}
	if err := c.RequireController(ctx, stack+" has no status yet"); err != nil {
		return nil, err
	}
	err = Follower{Client: c, Stack: stack}.Until(ctx, func(seen *v1alpha1.StackStatus) bool {
		status = seen
		return status != nil || !mayHaveRevision()
	})
	return status, err
}

// NamedStatus is a Status config, with the name of its stack.
type NamedStatus struct {
	Stack string
	store.Status
}

// Statuses reads the Status of every stack, sorted by name.
func (c Client) Statuses(ctx context.Context) ([]NamedStatus, error) {
	configs, err := c.Engine.Configs(ctx, engine.Filter{NamePrefixes: []string{v1alpha1.StatusNamePrefix}})
	if err != nil {
		return nil, err
	}
	var statuses []NamedStatus
	for _, config := range configs {
		if config.Spec.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindStatus) {
			stack := strings.TrimPrefix(config.Spec.Name, v1alpha1.StatusNamePrefix)
			statuses = append(statuses, NamedStatus{Stack: stack, Status: store.StatusOf(config)})
		}
	}
	slices.SortFunc(statuses, func(a, b NamedStatus) int { return cmp.Compare(a.Stack, b.Stack) })
	return statuses, nil
}

// record returns nil if the Record does not exist.
func (c Client) record(ctx context.Context, stack string, key v1alpha1.RecordKey) (*spec.Stack, error) {
	if key == "" {
		return nil, nil
	}
	config, err := c.Engine.Config(ctx, store.RecordName(stack, key))
	if errors.Is(err, engine.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record, err := store.RecordOf(config)
	return record.Stack, err
}

// labelled matches a stack's configs of one kind.
func labelled(kind v1alpha1.Kind, stack string) engine.Filter {
	return engine.Filter{Labels: []string{v1alpha1.LabelKind + "=" + string(kind), v1alpha1.LabelStack + "=" + stack}}
}
