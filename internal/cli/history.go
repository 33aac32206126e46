package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
)

func newHistory(s *session) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:               "history STACK",
		Short:             "Show who made each revision and action, when and why, and how it ended",
		Example:           "  stackop history shop",
		Args:              oneStack,
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.readHistory(cmd, args[0], func(_ client.Client, snap *snapshot.Stack, stale bool) error {
				return show(s, format, report.HistoryOf(snap, stale), s.out.History)
			})
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}

func newShow(s *session) *cobra.Command {
	var (
		format   outputFormat
		revision int
		showEnv  bool
	)
	cmd := &cobra.Command{
		Use:   "show STACK",
		Short: "Show a kept revision: its record, its images and its manifest",
		Long: `Show a kept revision. The values of environment variables are hidden unless asked
for. Secrets, and whatever came from an encrypted file, always are.`,
		Example:           "  stackop show shop\n  stackop show shop --revision 5",
		Args:              oneStack,
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("revision") && revision < 1 {
				return badRevision(args[0])
			}
			return s.readHistory(cmd, args[0], func(_ client.Client, snap *snapshot.Stack, stale bool) error {
				shown, err := report.Show(snap, revision, showEnv, stale)
				if err != nil {
					return err
				}
				return show(s, format, shown, s.out.Shown)
			})
		},
	}
	s.addRevisionFlag(cmd, &revision, "Show revision `N` (default: the newest valid one)")
	addShowEnvFlag(cmd, &showEnv)
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}

func newDiff(s *session) *cobra.Command {
	var (
		format  outputFormat
		showEnv bool
	)
	cmd := &cobra.Command{
		Use:   "diff STACK A [B]",
		Short: "Show what differs between two kept revisions",
		Long: `Show what differs from revision A to revision B, which is the newest valid one by
default. It hides what show does. To compare your files with what runs, use plan.`,
		Example:           "  stackop diff shop 5\n  stackop diff shop 5 6",
		Args:              stackAndMore(2),
		ValidArgsFunction: s.completeStackThen(revisionNumbers),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return usageError(cmd, errors.New("give the number of a revision; to compare your files, use plan"))
			}
			var numbers [2]int
			for i, arg := range args[1:] {
				if numbers[i], _ = strconv.Atoi(arg); numbers[i] < 1 {
					return fmt.Errorf("%q is not a revision's number: %w", arg, badRevision(args[0]))
				}
			}
			return s.readHistory(cmd, args[0], func(c client.Client, snap *snapshot.Stack, stale bool) error {
				diff, err := report.DiffOf(cmd.Context(), c.Engine, snap, numbers[0], numbers[1], showEnv)
				if err != nil {
					return err
				}
				diff.Stale = stale
				return show(s, format, diff, s.out.Diff)
			})
		},
	}
	addShowEnvFlag(cmd, &showEnv)
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}

// readHistory calls use with the whole of a stack that must exist, and then warns if that is stale.
func (s *session) readHistory(
	cmd *cobra.Command, stack string, use func(c client.Client, snap *snapshot.Stack, stale bool) error,
) error {
	c, snap, err := s.snapshot(cmd.Context(), stack)
	if err != nil {
		return err
	}
	stale := staleness(cmd.Context(), c)
	defer s.warnIfStale(stale)
	return use(c, snap, stale != nil)
}
