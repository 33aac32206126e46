package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

// verbs describes the commands that create an Action.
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
		example:  "  stackop promote shop\n  stackop promote shop --revision 7 --wait",
	},
	{
		verb: v1alpha1.VerbAbort, short: "Stop the rollout in flight, and put back what it changed",
		revision: "Abort only revision `N`",
		example:  "  stackop abort shop",
	},
	{
		verb: v1alpha1.VerbRetry, short: "Try a Failed revision again", rollsOut: true,
		revision: "Retry only revision `N`",
		example:  "  stackop retry shop --wait",
	},
	{
		verb: v1alpha1.VerbRollback, rollsOut: true,
		short:    "Go back to an earlier revision's images, configs and secrets",
		revision: "Go back to revision `N` (default: the last one before the newest that was Ready)",
		example:  "  stackop rollback shop --wait\n  stackop rollback shop --revision 5",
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
	request   v1alpha1.ActionSpec
	waiting   waitOptions
	wait, yes bool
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
				if cmd.Flags().Changed("revision") && options.request.Revision < 1 {
					return fmt.Errorf("revisions count from 1; `stackop history %s` lists them", args[0])
				}
				if cmd.Flags().Changed("service") && options.request.Service == "" {
					return errors.New("--service is empty; leave it out to mean every service")
				}
				options.request.Stack = args[0]
				return s.act(cmd.Context(), options)
			},
		}
		options.waiting.addTo(cmd)
		if v.revision != "" {
			cmd.Flags().IntVar(&options.request.Revision, "revision", 0, v.revision)
			completeFlag(cmd, "revision", s.completeFromStatus(revisionNumbers))
		}
		if v.service != "" {
			cmd.Flags().StringVar(&options.request.Service, "service", "", v.service)
			completeFlag(cmd, "service", s.completeFromStatus(serviceNames))
		}
		if v.rollsOut {
			cmd.Flags().BoolVar(&options.wait, "wait", false,
				"Wait for the rollout that follows, and exit as apply would")
		}
		if v.verb == v1alpha1.VerbDelete {
			cmd.SuggestFor = []string{"rm", "remove", "down"}
			cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "Do not ask first")
		}
		commands = append(commands, cmd)
	}
	return commands
}

func (s *session) act(ctx context.Context, options actionOptions) error {
	request := options.request
	c, status, err := s.findStack(ctx, request.Stack)
	if err != nil {
		return err
	}
	if request.Service != "" {
		if request.Service, err = findService(status, request.Stack, request.Service); err != nil {
			return err
		}
	}
	if err := c.RequireController(ctx, nothingStored); err != nil {
		return err
	}
	if request.Verb == v1alpha1.VerbDelete && !options.yes {
		if err := s.confirmDelete(ctx, request.Stack, len(status.Services)); err != nil {
			return err
		}
	}

	action, err := s.runAction(ctx, c, request, options.waiting)
	switch {
	case err != nil:
		return err
	case action.Phase() == v1alpha1.PhaseRejected:
		return fmt.Errorf("%s was Rejected: %s", request.Verb, action.Message())
	case !options.waiting.quiet:
		s.out.Success("Done: " + cmp.Or(action.Message(), string(request.Verb)))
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

// runAction submits an action and waits until it is Done or Rejected.
func (s *session) runAction(
	ctx context.Context, c client.Client, request v1alpha1.ActionSpec, waiting waitOptions,
) (store.Action, error) {
	id, err := c.SubmitAction(ctx, request)
	if err != nil {
		return store.Action{}, err
	}
	action, err := s.follower(c, request.Stack, waiting).Action(ctx, id)
	if err != nil {
		return action, stoppedWaiting(err, request.Stack, string(request.Verb))
	}
	return action, nil
}

func (s *session) confirmDelete(ctx context.Context, stack string, services int) error {
	question := fmt.Sprintf("This removes the %s of %s, with its networks, configs, secrets and history. "+
		"Named volumes stay.\nDelete %[2]s?", text.Count(services, "service"), stack)
	if !s.confirm(ctx, question) {
		return errors.New("nothing was deleted; --yes deletes without asking")
	}
	return nil
}
