package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/report"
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
			stacks, err := report.List(cmd.Context(), c)
			if err != nil {
				return err
			}
			defer s.warnIfNoController(cmd.Context(), c)
			defer s.warnIfBlocked(cmd.Context(), c)
			return show(s, format, stacks, func(stacks []report.Summary) { s.out.List(stacks, time.Now()) })
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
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
			return show(s, format, report.HistoryOf(snap), func(history []report.Revision) {
				s.out.History(history, time.Now())
			})
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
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
