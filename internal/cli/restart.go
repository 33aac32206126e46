package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
)

func newRestart(s *session) *cobra.Command {
	var (
		options actionOptions
		wait    bool
	)
	options.request.Verb = v1alpha1.VerbRestart
	cmd := &cobra.Command{
		Use:   "restart STACK [SERVICE...]",
		Short: "Replace a service's tasks with no change, and watch them come up",
		Long: `Replace tasks in the order of an update, one service at a time, and wait until the
new ones have stayed up. It makes no revision. If a new task fails, the restart
stops, the old tasks that are left stay up, and it exits 3.

With no service it restarts all but the one-shots and the stateful services.`,
		Example:           "  stackop restart shop web\n  stackop restart shop -m \"leaked connections\"",
		Args:              stackAndMore(-1),
		ValidArgsFunction: s.completeStackThen(serviceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := options.readArguments(cmd, args[0]); err != nil {
				return err
			}
			names := args[1:]
			if slices.Contains(names, "") {
				return errors.New("a service's name is empty; leave it out to mean every service")
			}
			if options.request.Service != "" || len(names) == 0 {
				names = append(names, options.request.Service)
			}
			options.detach = options.detach || !wait
			if options.detach && len(names) > 1 {
				return usageError(cmd, errors.New("services restart one after another, so --detach takes only one"))
			}
			requests := slices.Repeat([]v1alpha1.ActionSpec{options.request}, len(names))
			for i, name := range names {
				requests[i].Service = name
			}
			_, _, err := s.actOnServices(cmd.Context(), options, requests)
			return err
		},
	}
	options.addTo(cmd)
	s.addServiceFlag(cmd, &options.request.Service, "The same as naming `SERVICE`")
	cmd.Flags().BoolVar(&wait, "wait", true, "Wait for the result")
	cmd.Flags().BoolVarP(&options.detach, "detach", "d", false, "Exit once the restart has begun")
	return cmd
}
