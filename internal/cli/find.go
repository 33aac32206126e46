package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// nothingStored is the consequence, for client.RequireController, of a request that no controller would answer.
const nothingStored = "nothing was stored"

// findStack reads the status of a stack that the user named. If there is no such stack, its error says what they may
// have meant.
func (s *session) findStack(ctx context.Context, stack string) (client.Client, *v1alpha1.StackStatus, error) {
	if !v1alpha1.IsSwarmName(stack) {
		return client.Client{}, nil, fmt.Errorf("%q is not the name of a stack; `stackop ls` lists them", stack)
	}
	c, err := s.client()
	if err != nil {
		return c, nil, err
	}
	status, err := s.follower(c, stack, waitOptions{quiet: true}).FirstStatus(ctx)
	if err == nil && status == nil {
		err = noSuchStack(ctx, c, stack)
	}
	return c, status, err
}

// snapshot reads the whole of a stack that must exist.
func (s *session) snapshot(ctx context.Context, stack string) (client.Client, *snapshot.Stack, error) {
	c, _, err := s.findStack(ctx, stack)
	if err != nil {
		return c, nil, err
	}
	snap, err := load.Once(ctx, c.Engine, stack)
	return c, snap, err
}

func findService(status *v1alpha1.StackStatus, stack, name string) (string, error) {
	if service, found := client.FindService(status, stack, name); found {
		return service, nil
	}
	known := slices.Sorted(maps.Keys(status.Services))
	return "", fmt.Errorf("%s has no service %s; %s", stack, name, suggest(name, known))
}

func noSuchStack(ctx context.Context, c client.Client, stack string) error {
	services, err := c.Engine.Services(ctx, engine.Filter{Labels: []string{v1alpha1.LabelNamespace + "=" + stack}})
	if err != nil {
		return err
	}
	if len(services) > 0 {
		return fmt.Errorf("stackop does not manage the stack %[1]s; "+
			"`stackop plan --adopt -c FILE %[1]s` shows what taking it over would do", stack)
	}
	statuses, err := c.Statuses(ctx)
	if err != nil {
		return err
	}
	var stacks []string
	for _, status := range statuses {
		stacks = append(stacks, status.Stack)
	}
	if len(stacks) == 0 {
		return fmt.Errorf("there is no stack %[1]s, nor any other; `stackop apply -c FILE %[1]s` deploys it", stack)
	}
	return fmt.Errorf("there is no stack %s; %s", stack, suggest(stack, stacks))
}

// suggest offers the names that are close to a misspelt one, as cobra does for commands, or else lists some.
func suggest(misspelt string, names []string) string {
	known := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, name := range names {
		known.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	if near := known.SuggestionsFor(misspelt); len(near) > 0 {
		slices.Sort(near)
		return "did you mean " + text.List(near) + "?"
	}
	return "there are: " + text.List(names)
}

// warnIfBlocked names the stacks whose status is out of date, or missing, although the controllers run.
func (s *session) warnIfBlocked(ctx context.Context, c client.Client) {
	blockages, _ := c.Blockages(ctx)
	for _, blockage := range blockages {
		s.warn(blockage.Err().Error())
	}
}

// staleness is nil unless it is known that no controller keeps the stored statuses up to date.
func staleness(ctx context.Context, c client.Client) error {
	err := c.RequireLiveController(ctx, "the status is stale and may be out of date")
	if errors.Is(err, client.ErrNoController) {
		return err
	}
	return nil
}

func (s *session) warnIfStale(staleness error) {
	if staleness != nil {
		s.warn(staleness.Error())
	}
}
