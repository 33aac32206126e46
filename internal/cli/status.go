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
				return s.awaitNewest(ctx, c, stack, waiting)
			}
			defer s.warnIfNoController(ctx, c)
			tasks := report.NewTaskReader(c.Engine, stack).Read(ctx, status)
			document := report.StatusOf(stack, status, tasks, time.Now())
			document.AddOrigin(ctx, c, status)
			if blockage, _ := c.Blockage(ctx, stack); blockage != nil {
				document.Warnings = slices.Insert(document.Warnings, 0, blockage.Err().Error())
			}
			return show(s, format, document, s.out.Status)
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

func (s *session) awaitNewest(ctx context.Context, c client.Client, stack string, waiting waitOptions) error {
	id, err := c.NewestRevision(ctx, stack)
	if err != nil {
		return err
	}
	return s.await(ctx, c, stack, id, waiting)
}

// watch shows a stack until the user interrupts, or it is deleted.
func (s *session) watch(ctx context.Context, c client.Client, stack string, format outputFormat) error {
	follower := s.follower(c, stack, waitOptions{})
	if format.json {
		var last report.Status
		follower.OnStatus = func(_ context.Context, status *v1alpha1.StackStatus) {
			// The stored time is used for now, so that a soak does not make a new document every second.
			document := report.StatusOf(stack, status, nil, status.Clock.At.Time)
			if !reflect.DeepEqual(document, last) {
				last = document
				_ = s.out.JSON(document)
			}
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
