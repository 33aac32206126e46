package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/cli/origin"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// verbs describes the commands that only create an Action. Rollback, scale and restart have files of their own.
var verbs = []struct {
	verb           v1alpha1.Verb
	short, example string
	// revision and service are the help of those flags, where they apply.
	revision, service string
	// rollsOut is set where a rollout follows, for --wait to wait for.
	rollsOut bool
}{
	{
		verb: v1alpha1.VerbPromote, short: "Promote the canaries that are waiting for a person", rollsOut: true,
		revision: "Promote only revision `N`, and cut its soak short if need be",
		example:  "  stackop promote shop\n  stackop promote shop --revision 7 --wait\n  stackop promote shop --now",
	},
	{
		verb: v1alpha1.VerbAbort, short: "Stop the rollout or restart in flight, and put back what it changed",
		revision: "Abort only revision `N`",
		example:  "  stackop abort shop",
	},
	{
		verb: v1alpha1.VerbRetry, short: "Try a Failed revision again", rollsOut: true,
		revision: "Retry only revision `N`",
		example:  "  stackop retry shop --wait",
	},
	{
		verb: v1alpha1.VerbHold, short: "Stop the controllers from changing a service, to fix it by hand",
		service: "Hold only `SERVICE` (default: all)",
		example: "  stackop hold shop --service web",
	},
	{
		verb: v1alpha1.VerbRelease, short: "Hand a held service back to the controllers",
		service: "Release only `SERVICE` (default: all)",
		example: "  stackop release shop --service web",
	},
	{
		verb:    v1alpha1.VerbDelete,
		short:   "Remove a stack's services, networks, configs and secrets; keep named volumes",
		example: "  stackop delete shop\n  stackop delete shop --yes",
	},
}

type actionOptions struct {
	request v1alpha1.ActionSpec
	by      store.Provenance
	waiting waitOptions
	// wait is for the rollout that follows. With detach, not even the action's end is waited for.
	wait, detach, yes bool
}

func newActions(s *session) []*cobra.Command {
	var commands []*cobra.Command
	for _, v := range verbs {
		options := actionOptions{request: v1alpha1.ActionSpec{Verb: v.verb}}
		cmd := &cobra.Command{
			Use:               string(v.verb) + " STACK",
			Short:             v.short,
			Example:           v.example,
			Args:              oneStack,
			ValidArgsFunction: s.completeStack(),
			RunE: func(cmd *cobra.Command, args []string) error {
				if err := options.readArguments(cmd, args[0]); err != nil {
					return err
				}
				return s.act(cmd.Context(), options)
			},
		}
		options.addTo(cmd)
		if v.revision != "" {
			s.addRevisionFlag(cmd, &options.request.Revision, v.revision)
		}
		if v.service != "" {
			s.addServiceFlag(cmd, &options.request.Service, v.service)
		}
		if v.rollsOut {
			options.addRolloutFlags(cmd)
		}
		if v.verb == v1alpha1.VerbDelete {
			cmd.SuggestFor = []string{"rm", "remove", "down"}
			cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "Do not ask first")
		}
		commands = append(commands, cmd)
	}
	return commands
}

// addTo adds the flags of every action. Call it once RunE is set.
func (o *actionOptions) addTo(cmd *cobra.Command) {
	o.waiting.addTo(cmd)
	addRecordFlags(cmd, &o.by)
}

func (o *actionOptions) addRolloutFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.wait, "wait", false, "Wait for the rollout that follows, and exit as apply would")
	addNowFlag(cmd, &o.request.Now)
}

// readArguments completes the request, and refuses a flag whose value would read as if it were not given.
func (o *actionOptions) readArguments(cmd *cobra.Command, stack string) error {
	if cmd.Flags().Changed("revision") && o.request.Revision < 1 {
		return badRevision(stack)
	}
	if cmd.Flags().Changed("service") && o.request.Service == "" {
		return errors.New("--service is empty; leave it out to mean every service")
	}
	o.request.Stack, o.by = stack, origin.OfAction(cmd.Context(), o.by)
	return nil
}

func badRevision(stack string) error {
	return fmt.Errorf("revisions count from 1; `stackop history %s` lists them", stack)
}

func (s *session) act(ctx context.Context, options actionOptions) error {
	request := &options.request
	c, status, err := s.findStack(ctx, request.Stack)
	if err != nil {
		return err
	}
	if request.Service != "" {
		if request.Service, err = findService(status, request.Stack, request.Service); err != nil {
			return err
		}
	}
	if err := requireControllersFor(ctx, c, client.NewIn(*request)); err != nil {
		return err
	}
	if request.Verb == v1alpha1.VerbDelete && !options.yes {
		if err := s.confirmDelete(ctx, request.Stack, len(status.Services)); err != nil {
			return err
		}
	}
	return s.carryOut(ctx, c, options)
}

// requireControllersFor is given what is new in a request, if anything is.
func requireControllersFor(ctx context.Context, c client.Client, feature string) error {
	if feature == "" {
		return c.RequireController(ctx, nothingStored)
	}
	return c.RequireCurrentControllers(ctx, feature, nothingStored)
}

// carryOut runs an action, says how it went, and waits for what follows if it was asked to.
func (s *session) carryOut(ctx context.Context, c client.Client, options actionOptions) error {
	request := options.request
	action, err := s.runAction(ctx, c, options)
	switch {
	case err != nil:
		return err
	case action.Phase() == v1alpha1.PhaseRejected:
		return fmt.Errorf("%s was Rejected: %s", request.Verb, action.Message())
	case action.Phase() == v1alpha1.PhaseFailed:
		return &exitError{exitFailed, fmt.Errorf("the %s Failed. %s", request.Verb, action.Message())}
	case !options.waiting.quiet:
		s.out.Success(string(action.Phase()) + ": " + cmp.Or(action.Message(), string(request.Verb)))
	}
	if !options.wait {
		return nil
	}
	id, err := c.RevisionAfter(ctx, action)
	if err != nil {
		return err
	}
	return s.await(ctx, c, request.Stack, id, options.waiting)
}

// runAction submits an action and waits for its result.
func (s *session) runAction(ctx context.Context, c client.Client, options actionOptions) (store.Action, error) {
	request := options.request
	id, err := c.SubmitAction(ctx, request, options.by)
	if err != nil {
		return store.Action{}, err
	}
	follower := s.follower(c, request.Stack, options.waiting)
	wait := follower.Action
	if options.detach {
		wait = follower.Answer
	}
	action, err := wait(ctx, id)
	return action, stoppedWaiting(err, request.Stack, string(request.Verb))
}

func (s *session) confirmDelete(ctx context.Context, stack string, services int) error {
	question := fmt.Sprintf("This removes the %s of %s, with its networks, configs, secrets and history. "+
		"Named volumes stay.\nDelete %[2]s?", text.Count(services, "service"), stack)
	if !s.confirm(ctx, question) {
		return errors.New("nothing was deleted; --yes deletes without asking")
	}
	return nil
}

// actOnServices carries out one request after another, once it has found all their services. It
// stops at the first that does not succeed, and returns the status from before.
func (s *session) actOnServices(
	ctx context.Context, options actionOptions, requests []v1alpha1.ActionSpec,
) (client.Client, *v1alpha1.StackStatus, error) {
	stack := options.request.Stack
	c, status, err := s.findStack(ctx, stack)
	for i := 0; err == nil && i < len(requests); i++ {
		if requests[i].Service != "" {
			requests[i].Service, err = findService(status, stack, requests[i].Service)
		}
	}
	if err == nil {
		err = requireControllersFor(ctx, c, client.NewIn(options.request))
	}
	for i := 0; err == nil && i < len(requests); i++ {
		options.request = requests[i]
		err = s.carryOut(ctx, c, options)
	}
	return c, status, err
}
