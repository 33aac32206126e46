package cli

import (
	"context"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/cli/view"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/version"
)

// glanceTimeout bounds a look at the swarm that a command can do without.
const glanceTimeout = 5 * time.Second

func newVersion(s *session) *cobra.Command {
	var (
		format     outputFormat
		clientOnly bool
	)
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Show the versions of this program and of the controllers",
		Example:           "  stackop version\n  stackop version --client -o json",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			versions := view.Versions{Client: version.String(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if !clientOnly {
				var err error
				if versions.Controllers, err = s.controllerVersions(cmd.Context()); err != nil {
					versions.Unreachable = explain(err.Error())
				}
			}
			return show(s, format, versions, s.out.Versions)
		},
	}
	format.addTo(cmd)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Do not ask the swarm")
	return cmd
}

func (s *session) controllerVersions(ctx context.Context) ([]view.Controller, error) {
	e, err := s.engine()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	replicas, err := lease.Controllers(ctx, e)
	if err != nil {
		return nil, err
	}
	controllers := []view.Controller{}
	for _, replica := range replicas {
		controllers = append(controllers, view.Controller{ID: replica.ID, Node: replica.Node, Version: replica.Version})
	}
	return controllers, nil
}
