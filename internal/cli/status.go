package cli

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
)

func newStatus(s *session) *cobra.Command {
	var (
		format      outputFormat
		watch, wait bool
		waiting     waitOptions
	)
	cmd := &cobra.Command{
		Use:   "status STACK",
		Short: "Show a stack's services and its rollout",
		Example: `  stackop status shop
  stackop status shop --watch
  stackop status shop --wait --timeout 10m`,
		Args:              oneStack,
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stack := cmd.Context(), args[0]
			c, status, err := s.findStack(ctx, stack)
			switch {
			case err != nil:
				return err
			case watch:
				return s.watch(ctx, c, stack, format)
			case wait:
				return s.awaitNewest(ctx, c, stack, status, waiting)
			default:
				return s.showStatus(ctx, c, stack, status, format)
			}
		},
	}
	format.addTo(cmd)
	waiting.addFlags(cmd)
	limitCommand(cmd, func() time.Duration {
		if watch || wait {
			return waiting.timeout
		}
		return cmp.Or(waiting.timeout, readTimeout)
	})
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Keep showing changes, until Ctrl-C")
	cmd.Flags().BoolVar(&wait, "wait", false, "Wait for the newest revision, and exit as apply would")
	cmd.MarkFlagsMutuallyExclusive("wait", "watch")
	cmd.MarkFlagsMutuallyExclusive("wait", "output")
	return cmd
}

func (s *session) showStatus(
	ctx context.Context, c client.Client, stack string, status *v1alpha1.StackStatus, format outputFormat,
) error {
	stale := staleness(ctx, c)
	defer s.warnIfStale(stale)
	live, err := report.NewLiveReader(c.Engine, stack).Read(ctx, status)
	document := report.StatusOf(stack, status, live, time.Now())
	if err != nil {
		document.Warnings = slices.Insert(document.Warnings, 0, "the counts are those last reported: "+err.Error())
	}
	if stale != nil {
		document.MarkStale()
	}
	document.AddOrigin(ctx, c, status)
	if blockage, _ := c.Blockage(ctx, stack); blockage != nil {
		document.Warnings = slices.Insert(document.Warnings, 0, blockage.Err().Error())
	}
	return show(s, format, document, s.out.Status)
}

func (s *session) awaitNewest(
	ctx context.Context, c client.Client, stack string, status *v1alpha1.StackStatus, waiting waitOptions,
) error {
	// A rollout in flight gives a controller that is being replaced some time to come back.
	if !status.Phase.InFlight() || status.Phase == v1alpha1.PhaseAwaitingPromotion {
		if err := staleness(ctx, c); err != nil {
			return err
		}
	}
	id, err := c.NewestRevision(ctx, stack)
	if err != nil {
		return err
	}
	return s.await(ctx, c, stack, id, waiting)
}

// watch shows a stack until the user interrupts, or it is deleted.
func (s *session) watch(ctx context.Context, c client.Client, stack string, format outputFormat) error {
	progress, reader := s.out.Progress(), report.NewLiveReader(c.Engine, stack)
	var (
		last      report.Status
		stale     error
		nextCheck time.Time
	)
	follower := s.follower(c, stack, waitOptions{quiet: true})
	follower.OnDelay = func(why string) {
		s.warn(why)
		progress = s.out.Progress()
	}
	follower.OnStatus = func(ctx context.Context, status *v1alpha1.StackStatus) {
		now := time.Now()
		if now.After(nextCheck) {
			stale, nextCheck = staleness(ctx, c), time.Now().Add(time.Second)
		}
		if format.json {
			now = status.Clock.At.Time // So that a soak does not make a new document every second.
		}
		live, _ := reader.Read(ctx, status)
		document := report.StatusOf(stack, status, live, now)
		if stale != nil {
			document.MarkStale()
		}
		switch {
		case ctx.Err() != nil:
		case !format.json:
			progress.Update(document)
		case !reflect.DeepEqual(document, last):
			last = document
			_ = s.out.JSON(document)
		}
	}
	deleting := false
	err := follower.Until(ctx, func(status *v1alpha1.StackStatus) bool {
		if status != nil {
			deleting = status.Deletion != nil
		}
		return status == nil && deleting
	})
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, client.ErrTimedOut):
		return nil
	case err == nil && !format.json:
		s.out.Say(stack + " has been deleted.")
	}
	return err
}
