package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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

// AwaitStatus is Follower.FirstStatus, with nobody to tell of a delay.
func (c Client) AwaitStatus(ctx context.Context, stack string) (*v1alpha1.StackStatus, error) {
	return Follower{Client: c, Stack: stack}.FirstStatus(ctx)
}

// FirstStatus is Status, except that it waits for the first status of a stack whose first revision has just been
// stored. It returns nil if there is no such stack, and fails if the stack is not going to get a status.
func (f Follower) FirstStatus(ctx context.Context) (*v1alpha1.StackStatus, error) {
	status, err := f.Status(ctx, f.Stack)
	if err != nil || status != nil {
		return status, err
	}
	if due, err := f.statusIsDue(ctx); err != nil || !due {
		return nil, err
	}
	if err := f.RequireController(ctx, f.Stack+" has no status yet"); err != nil {
		return nil, err
	}

	const usual = 5 * time.Second
	began, told := f.Clock.Now(), false
	err = f.poll(ctx, "", func(ctx context.Context) (done bool, err error) {
		if status, err = f.Status(ctx, f.Stack); err != nil || status != nil {
			return err == nil, err
		}
		if due, err := f.statusIsDue(ctx); err != nil || !due {
			return err == nil, err
		}
		switch waited := f.Clock.Since(began); {
		case waited >= maxSilence:
			return true, fmt.Errorf("%s has a manifest, and has had no status for %s. %s", f.Stack, maxSilence, seeLogs)
		case waited >= usual && !told:
			told = true
			f.delayed(f.Stack + " has a manifest and no status yet; waiting for the controllers")
		}
		return false, nil
	})
	return status, err
}

// statusIsDue reports whether a stack that has no status has a manifest. It fails if that will not get it one.
func (f Follower) statusIsDue(ctx context.Context) (bool, error) {
	found, err := f.allRequests(ctx, f.Stack, nil)
	if err != nil || len(found.revisions) == 0 {
		return false, err
	}
	newest := found.newest()
	if reason := newest.Spec.Labels[v1alpha1.LabelBlocked]; reason != "" {
		return false, Blockage{f.Stack, reason}.Err()
	}
	if shown := newest.Status(); shown.Phase == v1alpha1.PhaseInvalid && shown.Number == 0 {
		return false, fmt.Errorf("there is no stack %s, because its manifest is Invalid: %s", f.Stack, shown.Message)
	}
	return true, nil
}

// NamedStatus is a Status config, with the name of its stack.
type NamedStatus struct {
	Stack string
	store.Status
}

// Statuses reads the Status of every stack, sorted by name.
func (c Client) Statuses(ctx context.Context) ([]NamedStatus, error) {
	return c.StatusesNamed(ctx, []string{v1alpha1.StatusNamePrefix})
}

// StatusesNamed is Statuses for the configs whose names start with one of prefixes.
func (c Client) StatusesNamed(ctx context.Context, prefixes []string) ([]NamedStatus, error) {
	configs, err := c.Engine.Configs(ctx, engine.Filter{NamePrefixes: prefixes})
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
