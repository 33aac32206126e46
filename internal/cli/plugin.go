package cli

import (
	"context"

	"github.com/docker/cli/cli-plugins/metadata"
	"github.com/docker/cli/cli-plugins/plugin"
	"github.com/docker/cli/cli/command"
	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/swarm/docker"
	"github.com/stackop/stackop/internal/version"
)

// runAsPlugin is `docker stackop`. The flags that choose an engine are then docker's own.
func runAsPlugin(ctx context.Context, s *session) error {
	dockerCLI, err := command.NewDockerCli()
	if err != nil {
		return err
	}
	s.docker = dockerSettings{
		connect: func() (*docker.Engine, error) { return docker.New(dockerCLI.Client(), nil), nil },
		config:  dockerCLI.ConfigFile,
	}
	root := newRoot(s)
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		cmd.SetContext(ctx)
		return plugin.PersistentPreRunE(cmd, args)
	}
	return plugin.RunPlugin(dockerCLI, root, metadata.Metadata{
		SchemaVersion: "0.1.0", Vendor: "stackop", Version: version.String(),
	})
}
