package cli

import (
	"context"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/version"
)

// optionalReadTimeout bounds a read of the swarm that a command can do without.
const optionalReadTimeout = 5 * time.Second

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
			versions := report.Versions{Client: version.String(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if !clientOnly {
				var err error
				if versions.Controllers, err = s.controllerVersions(cmd.Context()); err != nil {
					versions.Unreachable = explain(err)
				}
			}
			return show(s, format, versions, s.out.Versions)
		},
	}
	format.addTo(cmd)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Do not ask the swarm")
	return cmd
}

func (s *session) controllerVersions(ctx context.Context) ([]report.Controller, error) {
	e, err := s.engine()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadTimeout)
	defer cancel()
	return report.Controllers(ctx, e)
}
