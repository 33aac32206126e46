package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/follow"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// findStack reads the status of a stack that the user named. If there is no such stack, its error says what they may have meant.
func (s *session) findStack(ctx context.Context, stack string) (engine.Engine, *v1alpha1.StackStatus, error) {
	if !v1alpha1.IsSwarmName(stack) {
		return nil, nil, fmt.Errorf("%q is not the name of a stack; `stackop ls` lists them", stack)
	}
	e, err := s.engine()
	if err != nil {
		return nil, nil, err
	}
	state, err := follow.State(ctx, e, stack)
	if err != nil || state != nil {
		return e, state, err
	}

	// Just after `apply --detach`, a stack has a revision and no status yet.
	hasRevision := func() bool {
		revisions, readErr := e.Configs(ctx, follow.Labelled(v1alpha1.KindStack, stack))
		return readErr != nil || len(revisions) > 0
	}
	if hasRevision() {
		if err := follow.RequireController(ctx, e); err != nil {
			return nil, nil, err
		}
		err := follow.Follower{Engine: e, Clock: clock.RealClock{}, Stack: stack}.Until(ctx, func(seen *v1alpha1.StackStatus) bool {
			state = seen
			return state != nil || !hasRevision()
		})
		if err != nil || state != nil {
			return e, state, err
		}
	}
	return nil, nil, noSuchStack(ctx, e, stack)
}

func noSuchStack(ctx context.Context, e engine.Engine, stack string) error {
	services, err := e.Services(ctx, engine.Filter{Labels: []string{v1alpha1.LabelNamespace + "=" + stack}})
	if err != nil {
		return err
	}
	if len(services) > 0 {
		return fmt.Errorf("stackop does not manage the stack %[1]s; `stackop plan --adopt -c FILE %[1]s` shows what taking it over would do", stack)
	}
	statuses, err := follow.Statuses(ctx, e)
	if err != nil {
		return err
	}
	var stacks []string
	for _, status := range statuses {
		stacks = append(stacks, follow.StackOf(status))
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

// warnIfUnattended says so when what was just printed is not being kept up to date.
func (s *session) warnIfUnattended(ctx context.Context, e engine.Engine) {
	if err := follow.RequireController(ctx, e); errors.Is(err, follow.ErrNoController) {
		s.err.Warn(err.Error())
	}
}
