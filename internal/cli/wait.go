package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/follow"
	"github.com/stackop/stackop/internal/cli/view"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const failureLogLines = 10

var errInterrupted = errors.New("stopped waiting")

// waitOptions are the flags of every command that waits for the controllers.
type waitOptions struct {
	timeout time.Duration
	quiet   bool
}

func (w *waitOptions) addTo(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "Stop waiting after this long, such as 10m (default: no limit)")
	cmd.Flags().BoolVarP(&w.quiet, "quiet", "q", false, "Show no progress")
}

func (w *waitOptions) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("%w after %s", follow.ErrTimedOut, w.timeout))
}

// follower follows a stack and shows its progress.
func (s *session) follower(e engine.Engine, stack string, options waitOptions) follow.Follower {
	follower := follow.Follower{Engine: e, Clock: clock.RealClock{}, Stack: stack}
	if options.quiet {
		return follower
	}
	progress, reader := s.out.Progress(), newTaskReader(e, stack)
	follower.Show = func(ctx context.Context, state *v1alpha1.StackStatus) {
		var tasks map[string][]view.Task
		if progress.WantsTasks() {
			tasks = reader.read(ctx, state)
		}
		if ctx.Err() == nil {
			progress.Update(view.StatusOf(stack, state, tasks, time.Now()))
		}
	}
	return follower
}

// await waits for a revision and says how it ended.
func (s *session) await(ctx context.Context, e engine.Engine, stack, id string, options waitOptions) error {
	outcome, err := s.follower(e, stack, options).Revision(ctx, id)
	if err != nil {
		return stoppedWaiting(err, stack, "rollout")
	}
	return s.conclude(ctx, e, stack, outcome, options.quiet)
}

// conclude says how a revision ended. Its error carries the exit code.
func (s *session) conclude(ctx context.Context, e engine.Engine, stack string, outcome follow.Outcome, quiet bool) error {
	if state := outcome.State; state != nil && state.Revision == outcome.Revision.Number {
		s.warn(state.Warnings...)
	}
	ending := endingOf(stack, outcome)
	printer := s.err
	switch ending.code {
	case exitOK, exitAwaiting:
		printer = s.out
	case exitFailed:
		ending.Logs = failureLogs(ctx, e, stack, outcome.State)
	}
	if ending.code == exitOK && quiet {
		return nil
	}
	printer.Ending(ending.Ending)
	return &exitError{code: ending.code}
}

// stoppedWaiting makes clear that the controllers have not stopped too.
func stoppedWaiting(err error, stack, work string) error {
	goesOn := fmt.Sprintf("The %s goes on; `stackop status %s --watch` follows it", work, stack)
	if work == "rollout" {
		goesOn += fmt.Sprintf(", and `stackop abort %s` stops it", stack)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("%w\n%s", errInterrupted, goesOn)
	case errors.Is(err, follow.ErrTimedOut):
		return fmt.Errorf("%w\n%s", err, goesOn)
	case errors.Is(err, follow.ErrNoController):
		return fmt.Errorf("%w\nThe %s goes on when a controller is back", err, work)
	default:
		return err
	}
}

// failureLogs reads the last lines of what failed: the canary, or else the service itself.
func failureLogs(ctx context.Context, e engine.Engine, stack string, state *v1alpha1.StackStatus) []view.Logs {
	const mostServices = 3
	failed := failedServices(state)
	if len(failed) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*glanceTimeout)
	defer cancel()
	canaries, _ := e.Services(ctx, canariesOf(stack))
	var logs []view.Logs
	for _, name := range failed[:min(len(failed), mostServices)] {
		service := stack + "_" + name
		for _, canary := range canaries {
			if canary.Spec.Labels[v1alpha1.LabelSiblingOf] == name {
				service = canary.Spec.Name
			}
		}
		// Not every logging driver can be read back, and the cause stands without the lines.
		if lines, err := e.ServiceLogs(ctx, service, failureLogLines); !errors.Is(err, engine.ErrNotFound) {
			logs = append(logs, view.Logs{Service: service, Lines: lines})
		}
	}
	return logs
}
