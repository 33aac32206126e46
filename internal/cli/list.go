package cli

import (
	"time"

	"github.com/spf13/cobra"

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
			stale := staleness(cmd.Context(), c)
			stacks, err := report.List(cmd.Context(), c, stale != nil)
			if err != nil {
				return err
			}
			defer s.warnIfStale(stale)
			defer s.warnIfBlocked(cmd.Context(), c)
			return show(s, format, stacks, func(stacks []report.Summary) { s.out.List(stacks, time.Now()) })
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}
