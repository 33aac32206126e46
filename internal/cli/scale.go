package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
)

func newScale(s *session) *cobra.Command {
	var (
		options actionOptions
		wait    bool
	)
	options.request.Verb = v1alpha1.VerbScale
	cmd := &cobra.Command{
		Use:   "scale STACK SERVICE=N...",
		Short: "Set a service's replicas at once, even during a rollout",
		Long: `Set a service's replicas. It makes no revision, runs no one-shot and writes to no
other service, and it is not drift. The count lasts until a revision changes that
service's replicas, or until --reset, which takes names with no count, or none for all.`,
		Example: "  stackop scale shop web=8\n  stackop scale shop web=8 worker=0 -m \"queue is poisoned\"\n" +
			"  stackop scale shop --reset web",
		Args:              stackAndMore(-1),
		ValidArgsFunction: s.completeStackThen(serviceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := options.readArguments(cmd, args[0]); err != nil {
				return err
			}
			requests, err := scaleRequests(options.request, args[1:])
			if err != nil {
				return usageError(cmd, err)
			}
			return s.scale(cmd.Context(), options, requests, wait)
		},
	}
	options.addTo(cmd)
	cmd.Flags().BoolVar(&options.request.Reset, "reset", false, "Go back to the manifest's count")
	cmd.Flags().BoolVar(&wait, "wait", false, "Wait until that many tasks are running")
	return cmd
}

// scaleRequests makes one request of each argument.
func scaleRequests(request v1alpha1.ActionSpec, args []string) (requests []v1alpha1.ActionSpec, err error) {
	switch {
	case len(args) == 0 && request.Reset:
		return []v1alpha1.ActionSpec{request}, nil
	case len(args) == 0:
		return nil, errors.New("say what to scale, as SERVICE=N")
	}
	for _, arg := range args {
		name, count, hasCount := strings.Cut(arg, "=")
		replicas, err := strconv.Atoi(count)
		switch {
		case name == "" || (!request.Reset && !hasCount):
			return nil, fmt.Errorf("%q is not SERVICE=N", arg)
		case request.Reset && hasCount:
			return nil, fmt.Errorf("--reset goes back to the manifest's count, so give %s with no count", name)
		case !request.Reset && (err != nil || replicas < 0 || replicas > v1alpha1.MaxReplicas):
			return nil, fmt.Errorf("the count in %q must be a whole number from 0 to %d", arg, v1alpha1.MaxReplicas)
		case !request.Reset:
			request.Replicas = &replicas
		}
		request.Service = name
		requests = append(requests, request)
	}
	return requests, nil
}

func (s *session) scale(ctx context.Context, options actionOptions, requests []v1alpha1.ActionSpec, wait bool) error {
	stack := options.request.Stack
	c, before, err := s.actOnServices(ctx, options, requests)
	if err != nil || !wait {
		return err
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(before.Services)), func(name string) bool {
		return !slices.ContainsFunc(requests, func(r v1alpha1.ActionSpec) bool {
			return r.Service == name || (r.Service == "" && before.Services[name].Scale != nil)
		})
	})
	reader := report.NewLiveReader(c.Engine, stack)
	err = s.follower(c, stack, options.waiting).Until(ctx, func(status *v1alpha1.StackStatus) bool {
		if status == nil {
			return true
		}
		live, err := reader.Read(ctx, status)
		return err == nil && !slices.ContainsFunc(names, func(name string) bool {
			return isScaling(status.Services[name], live[name])
		})
	})
	if err == nil && !options.waiting.quiet {
		s.out.Success("That many tasks are running.")
	}
	return stoppedWaiting(err, stack, "scaling")
}

// isScaling is given nil for a service that has gone.
func isScaling(status *v1alpha1.ServiceStatus, live *report.Live) bool {
	if status == nil {
		return false
	}
	scale := status.Scale
	return live.Running != live.Desired || (scale != nil && (scale.Pending || scale.Replicas != live.Desired))
}
