package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/cli/origin"
	"github.com/stackop/stackop/internal/install"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/version"
	"github.com/stackop/stackop/internal/web"
	"github.com/stackop/stackop/internal/web/access"
)

type uiOptions struct {
	listen, users        string
	operators, hostNames []string
	probe                bool
}

func newUI(s *session) *cobra.Command {
	var options uiOptions
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a page on which to watch and steer rollouts",
		Long: `Serve the page on this machine until Ctrl-C, over your own connection to the swarm.
The address that it prints has a token for this run, and whoever has that can act
under your name. For a team, see --ui-users-secret of install.`,
		Example:           "  stackop ui\n  stackop ui --listen 127.0.0.1:8800",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.probe {
				return probe(cmd.Context(), options.listen, "/", http.StatusUnauthorized)
			}
			if options.users == "" && len(options.operators) > 0 {
				return usageError(cmd, errors.New("--operators are some of the --users, so give those too"))
			}
			return s.serveUI(cmd.Context(), options)
		},
	}
	listFrom := func(variable string) []string { return text.Distinct(strings.Split(os.Getenv(variable), ",")) }
	flags := cmd.Flags()
	flags.StringVar(&options.listen, "listen", "127.0.0.1:0", "`ADDRESS` to serve at; port 0 is any that is free")
	flags.StringVar(&options.users, "users", "",
		"Ask for a login from this htpasswd `FILE` (bcrypt), and make no token")
	flags.StringSliceVar(&options.operators, "operators", listFrom(install.EnvUIOperators),
		"`NAMES` of the users who may act; also "+install.EnvUIOperators)
	flags.StringSliceVar(&options.hostNames, "hostname", listFrom(install.EnvUIHostNames),
		"Also answer under this host `NAME`; also "+install.EnvUIHostNames)
	flags.BoolVar(&options.probe, "probe", false, "Exit 0 if a page answers at --listen")
	return cmd
}

func (s *session) serveUI(ctx context.Context, options uiOptions) error {
	if err := access.ValidateHostNames(options.hostNames); err != nil {
		return fmt.Errorf("--hostname: %w", err)
	}
	log := zapr.NewLogger(s.jsonLogger(false))
	gate, token, err := gateFor(ctx, options, log)
	if err != nil {
		return err
	}
	e, err := s.engine()
	if err != nil {
		return err
	}
	// A person is told at once of a wrong engine. The team's page starts even in an outage, and shows it.
	if token != "" {
		if _, err := e.Nodes(ctx); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", options.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	address, _ := netip.ParseAddrPort(listener.Addr().String())
	exposed := !address.Addr().IsLoopback()
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), address.Port())
	}
	if token == "" {
		log.Info("serving the page", "address", listener.Addr().String(), "version", version.String())
	} else {
		if exposed {
			s.warn("other machines can reach this address, and the token travels to it unencrypted")
		}
		s.out.Say(fmt.Sprintf("http://%s/?token=%s", address, token))
		s.err.Say("Open that address. Whoever has it can act under your name. Ctrl-C stops the page.")
	}
	return web.Serve(ctx, listener, web.Options{
		Engine: e, Gate: gate, Hosts: access.Hosts{Names: options.hostNames, AnyAddress: exposed}, Log: log,
	})
}

// gateFor returns no token if there are users.
func gateFor(ctx context.Context, options uiOptions, log logr.Logger) (gate *access.Gate, token string, err error) {
	if options.users == "" {
		name := cmp.Or(origin.OfAction(ctx, store.Provenance{}).Author, "unknown")
		gate, token = access.ForToken(name, clock.RealClock{})
		return gate, token, nil
	}
	file := &access.UsersFile{Path: options.users}
	users, err := file.Read()
	if err != nil {
		return nil, "", err
	}
	if len(users) == 0 {
		return nil, "", fmt.Errorf("there is no user in %s; add one with `htpasswd -B FILE NAME`", options.users)
	}
	operators := make([]string, len(options.operators))
	for i, name := range options.operators {
		if operators[i] = strings.TrimSpace(name); users[operators[i]] == "" {
			log.Info("an operator is not among the users, and so cannot log in", "operator", name)
		}
	}
	return access.ForUsers(file, operators, clock.RealClock{}), "", nil
}
