package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/text"
)

func newLogout(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "logout STACK [REGISTRY...]",
		Short: "Drop the registry logins that --with-registry-auth gave a stack",
		Long: `Drop a stack's own logins, for the registries named or for all. Its services are
given the controllers' login instead, or none, and no running task restarts.`,
		Example: "  stackop logout shop\n  stackop logout shop registry.example",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, errors.New("logout takes the name of a stack; `stackop ls` lists them"))
			}
			return nil
		},
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.logout(cmd.Context(), args[0], args[1:])
		},
	}
}

func (s *session) logout(ctx context.Context, stack string, addresses []string) error {
	c, _, err := s.findStack(ctx, stack)
	if err != nil {
		return err
	}
	sealed, err := c.SealedLogins(ctx, stack)
	if err != nil {
		return err
	}
	if len(sealed) == 0 {
		s.out.Say(stack + " has no login of its own.")
		return nil
	}
	var registries []string
	for _, address := range addresses {
		host := secrets.CanonicalHost(address)
		if !slices.Contains(sealed, host) {
			return fmt.Errorf("%s has no login of its own for %q; %s", stack, host, suggest(host, sealed))
		}
		registries = append(registries, host)
	}
	if registries = text.Distinct(registries); len(registries) == 0 {
		registries = sealed
	}
	if err := c.RequireController(ctx, nothingStored); err != nil {
		return err
	}
	if err := secrets.Drop(ctx, c.Engine, stack, registries); err != nil {
		return err
	}
	s.out.Success(fmt.Sprintf("Dropped the login of %s for %s. Its services get the controllers' login, or none.",
		stack, text.List(registries)))
	return nil
}
