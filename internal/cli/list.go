package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/cli/view"
)

func newList(s *session) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List the stacks",
		Example:           "  stackop ls\n  stackop ls -o json | jq -r '.[] | select(.phase != \"Ready\") | .stack'",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := s.client()
			if err != nil {
				return err
			}
			statuses, err := c.Statuses(cmd.Context())
			if err != nil {
				return err
			}
			stacks := []view.Summary{}
			for _, status := range statuses {
				stacks = append(stacks, view.SummaryOf(status.Stack, status.Config))
			}
			defer s.warnIfNoController(cmd.Context(), c)
			return show(s, format, stacks, func(stacks []view.Summary) { s.out.List(stacks, time.Now()) })
		},
	}
	format.addTo(cmd)
	return cmd
}

func newHistory(s *session) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:               "history STACK",
		Short:             "Show when each revision came, what it changed and how it ended",
		Example:           "  stackop history shop",
		Args:              oneStack,
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			snap, err := s.snapshot(cmd, args[0])
			if err != nil {
				return err
			}
			return show(s, format, view.HistoryOf(snap), func(history []view.Revision) { s.out.History(history, time.Now()) })
		},
	}
	format.addTo(cmd)
	return cmd
}

// snapshot reads the whole of a stack that must exist.
func (s *session) snapshot(cmd *cobra.Command, stack string) (*snapshot.Stack, error) {
	c, _, err := s.findStack(cmd.Context(), stack)
	if err != nil {
		return nil, err
	}
	return load.Once(cmd.Context(), c.Engine, stack)
}
