package cli

import (
	"context"

	"github.com/docker/cli/cli-plugins/metadata"
	"github.com/docker/cli/cli-plugins/plugin"
	"github.com/docker/cli/cli/command"
	"github.com/docker/docker/client"
	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/version"
)

// runAsPlugin is `docker stackop`. The flags that choose an engine are then docker's own.
func runAsPlugin(ctx context.Context, s *session) error {
	docker, err := command.NewDockerCli()
	if err != nil {
		return err
	}
	s.docker = dockerSettings{
		connect: func() (client.APIClient, error) { return docker.Client(), nil },
		config:  docker.ConfigFile,
	}
	root := newRoot(s)
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		cmd.SetContext(ctx)
		return plugin.PersistentPreRunE(cmd, args)
	}
	return plugin.RunPlugin(docker, root, metadata.Metadata{SchemaVersion: "0.1.0", Vendor: "stackop", Version: version.String()})
}
