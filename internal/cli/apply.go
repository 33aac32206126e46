package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/docker/docker/api/types/swarm"
	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/follow"
	"github.com/stackop/stackop/internal/cli/submit"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
)

type applyOptions struct {
	input            inputFlags
	waiting          waitOptions
	detach, withAuth bool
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
5 timed out, 6 no live controller, 7 awaiting promotion.`,
		Example: `  stackop apply -c compose.yml shop
  stackop apply --adopt -c compose.yml -c compose.prod.yml shop
  stackop apply --with-registry-auth --env-file .env --timeout 15m -c compose.yml shop`,
		RunE: func(cmd *cobra.Command, args []string) error { return s.apply(cmd.Context(), options, args) },
	}
	options.input.addTo(s, cmd)
	options.waiting.addTo(cmd)
	cmd.Flags().BoolVarP(&options.detach, "detach", "d", false, "Exit once the revision is stored")
	cmd.Flags().BoolVar(&options.withAuth, "with-registry-auth", false, "Send your registry logins, sealed, to the controllers and the nodes")
	return cmd
}

// application is one run of apply, once its input has been read.
type application struct {
	*session
	applyOptions
	swarm  engine.Engine
	loaded *bundle.Bundle
	logins logins
}

func (s *session) apply(ctx context.Context, options applyOptions, args []string) error {
	e, err := s.engine()
	if err != nil {
		return err
	}
	// The connection is made while the files are read. A fault in those comes first.
	attended := meanwhile(func() error { return follow.RequireController(ctx, e) })
	loaded, err := s.load(ctx, options.input, args, func(ctx context.Context, e engine.Engine) ([]byte, error) {
		if err := attended(); err != nil {
			return nil, err
		}
		return secrets.Salt(ctx, e)
	})
	if err != nil {
		return err
	}
	packed, err := manifest.Pack(loaded.Manifest)
	if err != nil {
		return err
	}
	if err := attended(); err != nil {
		return err
	}
	a := application{session: s, applyOptions: options, swarm: e, loaded: loaded}
	if options.withAuth {
		if a.logins, err = s.docker.loginsFor(loaded.Stack); err != nil {
			return err
		}
	}
	return a.run(ctx, packed)
}

func (a application) run(ctx context.Context, packed []byte) error {
	stack := a.loaded.Name
	// These are stored for unchanged input too: a login may have been renewed, or an object removed.
	if err := secrets.Publish(ctx, a.swarm, stack, secrets.Credentials(a.logins)); err != nil {
		return err
	}
	if err := a.storeContent(ctx); err != nil {
		return err
	}
	standing, err := submit.ReadStanding(ctx, a.swarm, stack)
	if err != nil {
		return err
	}
	stale := meanwhile(func() []string { return a.stalePins(ctx, standing.State) })
	id, failed, err := a.choose(ctx, standing, packed)
	if err != nil {
		return err
	}

	waitCtx, cancel := a.waiting.limit(ctx)
	defer cancel()
	if failed > 0 {
		if err := a.retry(waitCtx, failed); err != nil {
			return err
		}
	}
	if a.detach {
		a.warn(stale()...)
		return nil
	}
	outcome, err := a.follower(a.swarm, stack, a.waiting).Revision(waitCtx, id)
	if err != nil {
		return stoppedWaiting(err, stack, "rollout")
	}
	a.warn(stale()...)
	if a.loaded.Stack.Adopt && (standing.State == nil || standing.State.Stable == "") {
		// Adoption has only now pinned what runs.
		a.warn(a.stalePins(ctx, outcome.State)...)
	}
	return a.conclude(ctx, a.swarm, stack, outcome, a.waiting.quiet)
}

func (a application) storeContent(ctx context.Context) error {
	var secrets []swarm.SecretSpec
	for _, secret := range a.loaded.Secrets {
		secrets = append(secrets, secret.SecretSpec)
	}
	return submit.Content(ctx, a.swarm, a.loaded.Configs, secrets)
}

// choose returns the revision to wait for, which it stores unless it is there
// already. failed is its number if it has to be retried.
func (a application) choose(ctx context.Context, standing submit.Standing, packed []byte) (id string, failed int, err error) {
	// Storing nothing is right only if no delete or newer manifest is about to be answered.
	if _, equal := standing.Equal(packed); equal {
		if standing, err = standing.Complete(ctx, a.swarm); err != nil {
			return "", 0, err
		}
	}
	newest, equal := standing.Equal(packed)
	if equal {
		moved, err := a.movedUnderRefresh(ctx, newest.Record)
		switch {
		case err != nil:
			return "", 0, err
		case moved != "":
			a.say(moved + " has moved, which makes a new revision.")
		case newest.Phase == v1alpha1.PhaseFailed:
			a.say(fmt.Sprintf("The input equals revision %d, which Failed. Trying it again.", newest.Number))
			return newest.ID, newest.Number, nil
		default:
			a.say("The input equals the newest revision, so there is no new one.")
			return newest.ID, 0, nil
		}
	}
	id, name, err := submit.Revision(ctx, a.swarm, standing, packed)
	if err != nil {
		return "", 0, err
	}
	a.say("Stored the revision as the config " + name + ".")
	// Until now nothing kept the controllers from collecting its content, as another apply's revision became Ready.
	return id, 0, a.storeContent(ctx)
}

// retry does not mind being Rejected. Someone else has then retried or replaced the revision, and the wait for it shows which.
func (a application) retry(ctx context.Context, revision int) error {
	request := v1alpha1.ActionSpec{Stack: a.loaded.Name, Verb: v1alpha1.VerbRetry, Revision: revision}
	action, err := a.request(ctx, a.swarm, request, waitOptions{quiet: true})
	if action.Phase() == v1alpha1.PhaseRejected {
		a.say("The retry was Rejected: " + action.Message())
	}
	return err
}

func (a application) say(text string) {
	if !a.waiting.quiet {
		a.out.Say(text)
	}
}

// meanwhile starts work, and returns the function that waits for its result.
func meanwhile[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}
