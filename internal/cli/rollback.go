package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
)

type rollbackOptions struct {
	actionOptions
	// preview has the flags that plan has too.
	preview planOptions
	dryRun  bool
}

func newRollback(s *session) *cobra.Command {
	var options rollbackOptions
	options.request.Verb = v1alpha1.VerbRollback
	cmd := &cobra.Command{
		Use:   "rollback STACK",
		Short: "Go back to an earlier revision, or only to its images",
		Long: `Make a new revision that restores all of an earlier one: its images, configs,
secrets, environment, replicas and rollout policy, and every other setting. It
runs no one-shot, so it undoes no migration. --images-only restores only the
images, and keeps today's manifest, secrets and replicas.

On a terminal it asks before it restarts a stateful service or brings back an old
secret. --dry-run shows what plan would, and stores nothing.`,
		Example: `  stackop rollback shop --wait
  stackop rollback shop --dry-run
  stackop rollback shop --images-only --now --wait -m "checkout returns 500"
  stackop rollback shop --revision 5`,
		Args:              oneStack,
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.preview.format.json && !options.dryRun {
				return usageError(cmd, errors.New("only --dry-run prints a document; add it, or leave out --output"))
			}
			if err := options.readArguments(cmd, args[0]); err != nil {
				return err
			}
			return s.rollback(cmd.Context(), options)
		},
	}
	options.addTo(cmd)
	options.addRolloutFlags(cmd)
	s.addRevisionFlag(cmd, &options.request.Revision,
		"Go back to revision `N` (default: the last one before the newest that was Ready)")
	options.preview.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&options.request.ImagesOnly, "images-only", false,
		"Put that revision's images on today's manifest, secrets and replicas")
	flags.BoolVar(&options.dryRun, "dry-run", false, "Show what would change and restart, and store nothing")
	flags.BoolVarP(&options.yes, "yes", "y", false, "Do not ask first")
	return cmd
}

func (s *session) rollback(ctx context.Context, options rollbackOptions) error {
	c, _, err := s.findStack(ctx, options.request.Stack)
	if err != nil {
		return err
	}
	if options.dryRun {
		preview, err := s.previewRollback(ctx, c, options)
		if err != nil {
			return err
		}
		defer s.warn(describe.RollbackRisks(preview)...)
		return s.showPlan(preview, options.preview)
	}
	if err := requireControllersFor(ctx, c, client.NewIn(options.request)); err != nil {
		return err
	}
	if !options.yes && s.canAsk() {
		if options.request.Revision, err = s.confirmRollback(ctx, c, options); err != nil {
			return err
		}
	}
	return s.carryOut(ctx, c, options.actionOptions)
}

func (s *session) previewRollback(ctx context.Context, c client.Client, options rollbackOptions) (report.Plan, error) {
	return report.RollbackPlanOf(ctx, c.Engine, options.request, func(image string) (auth string) {
		if options.preview.withAuth {
			auth, _ = s.docker.authFor(image) // Without a login, the plan says what the registry answered.
		}
		return auth
	})
}

// confirmRollback asks if there is a reason to. It returns the revision that it saw, so that no other is restored.
func (s *session) confirmRollback(ctx context.Context, c client.Client, options rollbackOptions) (int, error) {
	preview, err := s.previewRollback(ctx, c, options)
	if err != nil {
		return 0, fmt.Errorf("%w\nNothing was stored; --yes asks the controllers without looking first", err)
	}
	risks := describe.RollbackRisks(preview)
	if len(risks) == 0 || preview.Refusal != "" {
		return preview.Restores, nil
	}
	if err := s.showPlan(preview, options.preview); err != nil {
		return 0, err
	}
	s.err.Say("")
	s.err.Warn(risks...)
	if !options.request.ImagesOnly {
		s.err.Say("--images-only goes back to the images alone, and keeps today's secrets and settings.")
	}
	if !s.confirm(ctx, fmt.Sprintf("Roll %s back to revision %d?", preview.Stack, preview.Restores)) {
		return 0, errors.New("nothing was rolled back; --yes rolls back without asking")
	}
	return preview.Restores, nil
}
