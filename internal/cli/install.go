package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/install"
)

func newInstall(s *session) *cobra.Command {
	var options install.Options
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Run the controllers on the swarm's managers, or upgrade them",
		Long: `Run the controllers as the service "stackop", and wait until they work.

Their image is built from this program, so nothing is pulled. Without --push or
--image it stays on one manager, and so do the controllers. Run again, install
upgrades them and keeps every setting that it is not given.`,
		Example: `  stackop install
  stackop install --replicas 3 --push registry.example/stackop:1
  stackop install --push registry.example/stackop:1 --binary stackop-linux-amd64 --binary stackop-linux-arm64`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("replicas") && options.Replicas < 1 {
				return errors.New("--replicas must be at least 1; `stackop uninstall` removes the controllers")
			}
			e, err := s.docker.connect()
			if err != nil {
				return err
			}
			options.Auth, options.Report = s.docker.authFor, s.out.Say
			if err := install.Install(cmd.Context(), e, options); err != nil {
				return installError(err)
			}
			s.out.Success("The controllers are running.")
			s.out.Next("stackop plan -c compose.yml STACK", "see what a deploy would change")
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.Replicas, "replicas", 0, "Number of controllers (default: one for each manager, up to 3)")
	flags.StringVar(&options.Push, "push", "", "Push the image to `REF`, so that every manager can run it")
	flags.StringVar(&options.Image, "image", "", "Run the image `REF`, and build none")
	flags.StringArrayVar(&options.Binaries, "binary", nil,
		"Build the image from this static Linux `FILE`; repeat for each architecture")
	flags.StringVar(&options.RegistryAuthSecret, "registry-auth-secret", "",
		"Swarm `SECRET` that holds a Docker config.json, for private registries")
	flags.StringVar(&options.WebhookSecret, "webhook-secret", "", "Swarm `SECRET` that holds the URL to notify")
	flags.StringVar(&options.KeysSecret, "keys-secret", "",
		"Swarm `SECRET` that holds more age keys, to open sealed values and SOPS files with")
	flags.Func("git-webhook-port", "Publish this `PORT` for push webhooks, or 0 to take none",
		setPort(&options.HookPort))
	flags.StringVar(&options.Network, "network", "",
		"Overlay `NETWORK` to join, so that Prometheus can scrape the controllers")
	addUIFlags(cmd, &options.UI)
	addInstallTimeout(cmd, &options)
	return cmd
}

func addUIFlags(cmd *cobra.Command, ui *install.UIOptions) {
	flags := cmd.Flags()
	flags.StringVar(&ui.UsersSecret, "ui-users-secret", "",
		"Run the page for the users in this Swarm `SECRET`, an htpasswd file (bcrypt)")
	flags.StringSliceVar(&ui.Operators, "ui-operators", nil, "`NAMES` of the users who may act; the others only look")
	flags.StringSliceVar(&ui.HostNames, "ui-hostname", nil,
		"Host `NAME` under which the page answers, beside addresses")
	flags.StringVar(&ui.Network, "ui-network", "", "Overlay `NETWORK` for the page to join, such as your proxy's")
	flags.Func("ui-port", "Publish the page on this `PORT`, with no TLS, or with 0 on none", setPort(&ui.Port))
	flags.BoolVar(&ui.Remove, "no-ui", false, "Remove the page")
}

func setPort(into **uint32) func(string) error {
	return func(text string) error {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return errors.New("give a number up to 65535")
		}
		*into = new(uint32(port))
		return nil
	}
}

func newUninstall(s *session) *cobra.Command {
	var options install.Options
	cmd := &cobra.Command{
		Use:               "uninstall",
		Short:             "Remove the controllers, and leave every workload running",
		Example:           "  stackop uninstall",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, err := s.docker.connect()
			if err != nil {
				return err
			}
			options.Report = s.out.Say
			left, err := install.Uninstall(cmd.Context(), e, options)
			if err != nil {
				return installError(err)
			}
			s.out.LeftBehind(left)
			return nil
		},
	}
	addInstallTimeout(cmd, &options)
	return cmd
}

func addInstallTimeout(cmd *cobra.Command, options *install.Options) {
	cmd.Flags().DurationVar(&options.Timeout, "timeout", install.DefaultTimeout, "Give up after this long")
	limitCommand(cmd, func() time.Duration { return cmp.Or(options.Timeout, install.DefaultTimeout) })
}

func installError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return &exitError{exitTimedOut, err}
	}
	return err
}
