package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/client"
)

const (
	// readTimeout is the default limit of a command that only reads. It is far more than the largest stack needs.
	readTimeout = 10 * time.Minute
	// lastWords is how long a command that has run out of time may take to say where it was.
	lastWords = 2 * time.Second
)

// addReadTimeout gives a command that only reads its --timeout. Call it once RunE is set.
func addReadTimeout(cmd *cobra.Command) {
	timeout := cmd.Flags().Duration("timeout", readTimeout, "Give up after this long")
	limitCommand(cmd, func() time.Duration { return *timeout })
}

// limitCommand makes a time limit cover all that a command does. Zero is no limit. Call it once RunE is set.
func limitCommand(cmd *cobra.Command, limit func() time.Duration) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return within(cmd.Context(), limit(), func(ctx context.Context) error {
			cmd.SetContext(ctx)
			return run(cmd, args)
		})
	}
}

// within does not count on run to heed its context: a read of standard input or
// of a file does not, and nor does a credential helper. It then leaves run behind, for the process to end.
func within(ctx context.Context, limit time.Duration, run func(context.Context) error) error {
	if limit <= 0 {
		return run(ctx)
	}
	timedOut := fmt.Errorf("%w after %s", client.ErrTimedOut, limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timedOut)
	defer cancel()
	deadline, _ := ctx.Deadline()
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()

	select {
	case <-time.After(time.Until(deadline) + lastWords):
		return fmt.Errorf("%w, waiting for a file, standard input, a credential helper or the engine", timedOut)
	case err := <-ended:
		// The clock is asked, because a socket's deadline can pass just before the context's.
		if err == nil || time.Now().Before(deadline) || isFinal(err) {
			return err
		}
		return &exitError{exitTimedOut, describeTimeout(timedOut, err)}
	}
}

// isFinal reports whether a command had its answer, and lost at most some detail
// for lack of time, or has said already how its wait ended.
func isFinal(err error) bool {
	if _, ok := errors.AsType[goesOnError](err); ok {
		return true
	}
	chosen, ok := errors.AsType[*exitError](err)
	return ok && (chosen.err == nil || chosen.code == exitFailed)
}

// describeTimeout keeps the words of the call that was cut short, which say what the command was doing.
func describeTimeout(timedOut, err error) error {
	if err.Error() == timedOut.Error() {
		return timedOut
	}
	return fmt.Errorf("%w: %s", timedOut, err.Error())
}
