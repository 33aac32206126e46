package cli

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/origin"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/heap"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

type applyOptions struct {
	input                 inputFlags
	waiting               waitOptions
	by                    store.Provenance
	detach, withAuth, now bool
}

func newApply(s *session) *cobra.Command {
	var options applyOptions
	cmd := &cobra.Command{
		Use:        "apply -c FILE... [STACK]",
		Aliases:    []string{"deploy"},
		SuggestFor: []string{"up"},
		Short:      "Deploy a stack, and wait for the result",
		Long: `Store Compose files or a manifest as a stack's next revision, and wait for it.

Input equal to the newest revision makes no new one, and retries it if it Failed.
Ctrl-C and --timeout stop the waiting, and not the rollout.

Exit codes: 0 Ready, 1 other error, 2 Invalid, 3 Failed, 4 Superseded,
5 timed out, 6 no controller is running, 7 awaiting promotion.`,
		Example: `  stackop apply -c compose.yml shop
  stackop apply --now -m "fix the checkout" -c compose.yml shop
  stackop apply --adopt -c compose.yml -c compose.prod.yml shop
  stackop apply --with-registry-auth --env-file .env --timeout 15m -c compose.yml shop`,
		RunE: func(cmd *cobra.Command, args []string) error { return s.apply(cmd.Context(), options, args) },
	}
	options.input.addTo(s, cmd)
	options.waiting.addTo(cmd)
	addRecordFlags(cmd, &options.by)
	addNowFlag(cmd, &options.now)
	cmd.Flags().BoolVarP(&options.detach, "detach", "d", false, "Exit once the revision is stored")
	cmd.Flags().BoolVar(&options.withAuth, "with-registry-auth", false,
		"Send your registry logins, sealed, to the controllers and the nodes")
	return cmd
}

func (s *session) apply(ctx context.Context, options applyOptions, args []string) error {
	heap.AddHeadroom(heap.ForCommand)
	c, err := s.client()
	if err != nil {
		return err
	}
	input, err := s.applyInput(ctx, c, options, args)
	if err != nil {
		return err
	}
	submission, err := c.Submit(ctx, input)
	s.warn(submission.Warnings...)
	if !options.waiting.quiet {
		s.describe(submission)
	}
	if err != nil {
		return err
	}
	stalePins := inBackground(func() client.PinReport { return c.StalePins(ctx, input, submission) })

	if request := cmp.Or(submission.Retry, submission.Hurry); request != nil {
		err = s.steer(ctx, c, actionOptions{request: *request, by: input.By, waiting: options.waiting})
	} else if submission.StoredAs == "" && !options.detach {
		err = staleness(ctx, c) // The result would be an old one.
	}
	if err != nil {
		return err
	}
	if options.detach {
		s.describePins(stalePins(), options.waiting)
		return nil
	}
	follower := s.follower(c, input.Name, options.waiting).Supplying(input, submission.RevisionID)
	result, err := follower.Revision(ctx, submission.RevisionID)
	if err != nil {
		return stoppedWaiting(err, input.Name, rolloutWork)
	}
	s.describePins(stalePins(), options.waiting)
	s.warn(c.StalePinsOfAdoption(ctx, input, submission.Before, result.Status)...)
	return s.printResult(ctx, c, input.Name, result, options.waiting)
}

// applyInput reads the user's files and logins, and makes sure that a controller is there to deploy them.
func (s *session) applyInput(
	ctx context.Context, c client.Client, options applyOptions, args []string,
) (client.Input, error) {
	// The swarm is asked while the files are read, to save time. A fault in the files is reported first.
	requireController := inBackground(func() error {
		return requireControllersFor(ctx, c, client.NewIn(v1alpha1.ActionSpec{Now: options.now}))
	})
	by := inBackground(func() store.Provenance { return origin.OfFiles(ctx, options.by, options.input.options.Files) })
	loaded, err := s.load(ctx, options.input, args, func(ctx context.Context, e engine.Engine) ([]byte, error) {
		if err := requireController(); err != nil {
			return nil, err
		}
		return secrets.Salt(ctx, e)
	})
	if err != nil {
		return client.Input{}, err
	}
	if err := requireController(); err != nil {
		return client.Input{}, err
	}
	input, err := s.withLogins(loaded, options.withAuth)
	input.By, input.Now = by(), options.now
	return input, err
}

// describe says what Submit stored, or why it stored nothing.
func (s *session) describe(submission client.Submission) {
	if submission.MovedTag != "" {
		s.out.Say(submission.MovedTag + " has moved, which makes a new revision.")
	}
	if len(submission.Missing) > 0 {
		s.out.Say("Someone removed " + text.List(submission.Missing) + ", which makes a new revision.")
	}
	switch {
	case submission.StoredAs != "":
		s.out.Say("Stored the revision as the config " + submission.StoredAs + ".")
		if submission.Source != "" {
			s.out.Say("The last one came from the Source " + submission.Source + ". While that has the stack, " +
				"this one stands until the stack next changes in git.")
		}
	case submission.Retry != nil:
		s.out.Say(fmt.Sprintf("The input equals revision %d, which Failed. Trying it again.",
			submission.Retry.Revision))
	case submission.Hurry != nil:
		s.out.Say("The input equals the revision in flight, which goes on with no soak, steps, bake or approval.")
	case submission.RevisionID != "":
		s.out.Say("The input equals the newest revision, so there is no new one.")
	}
}

func (s *session) describePins(pins client.PinReport, waiting waitOptions) {
	s.warn(pins.Warnings...)
	if len(pins.Unchecked) > 0 && !waiting.quiet {
		s.out.Say("This machine cannot ask the registry whether a tag has moved: " + text.List(pins.Unchecked) +
			". If one has, --resolve-image always deploys it.")
	}
}

// steer retries or hurries the revision that the input equals. It does not fail if the action is Rejected: the
// revision has then ended, or someone has retried or replaced it, and the wait for it shows which.
func (s *session) steer(ctx context.Context, c client.Client, options actionOptions) error {
	quiet := options.waiting.quiet
	options.waiting.quiet = true
	action, err := s.runAction(ctx, c, options)
	if action.Phase() == v1alpha1.PhaseRejected && !quiet {
		s.out.Say("The " + string(options.request.Verb) + " was Rejected: " + action.Message())
	}
	return err
}

// inBackground starts work, and returns the function that waits for its result.
func inBackground[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}
