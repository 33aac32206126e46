package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/text"
)

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	// It fails only for a flag that does not exist.
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

// completeFromSwarm offers nothing where the swarm does not answer: a shell has no place for an error.
func (s *session) completeFromSwarm(
	list func(ctx context.Context, c client.Client, args []string) []string,
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		c, err := s.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), optionalReadTimeout)
		defer cancel()
		return list(ctx, c, args), cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *session) completeStack() cobra.CompletionFunc {
	return s.completeFromSwarm(func(ctx context.Context, c client.Client, args []string) []string {
		if len(args) > 0 {
			return nil
		}
		statuses, _ := c.Statuses(ctx)
		var names []string
		for _, status := range statuses {
			names = append(names, described(status.Stack, status.Spec.Labels[v1alpha1.LabelPhase]))
		}
		return names
	})
}

// completeFromStatus completes a flag from the stack that the command names.
func (s *session) completeFromStatus(list func(*v1alpha1.StackStatus) []string) cobra.CompletionFunc {
	return s.completeFromSwarm(func(ctx context.Context, c client.Client, args []string) []string {
		if len(args) == 0 {
			return nil
		}
		status, _ := c.Status(ctx, args[0])
		if status == nil {
			return nil
		}
		return list(status)
	})
}

// completeStackThen completes a stack's name, and the later arguments from that stack.
func (s *session) completeStackThen(list func(*v1alpha1.StackStatus) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return s.completeStack()(cmd, args, prefix)
		}
		return s.completeFromStatus(list)(cmd, args, prefix)
	}
}

func serviceNames(status *v1alpha1.StackStatus) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(status.Services)) {
		names = append(names, described(name, status.Services[name].Summary))
	}
	return names
}

func revisionNumbers(status *v1alpha1.StackStatus) []string {
	var numbers []string
	for _, revision := range status.Revisions {
		numbers = append(numbers, described(strconv.Itoa(revision.Number), string(revision.Phase)))
	}
	return numbers
}

func described(choice, description string) string {
	return cobra.CompletionWithDesc(text.Line(choice), text.Line(description))
}
