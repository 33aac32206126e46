package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

func newValidate(s *session) *cobra.Command {
	var input inputFlags
	cmd := &cobra.Command{
		Use:     "validate -c FILE... [STACK]",
		Short:   "Check Compose files or a manifest, with no swarm",
		Example: "  stackop validate -c compose.yml shop\n  stackop validate --strict -c stack.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			input.options.DefaultStack = "stack"
			loaded, err := s.load(cmd.Context(), input, args, nil)
			if err != nil {
				return err
			}
			s.out.Success("Valid: " + text.Count(len(loaded.Stack.Services), "service") + ".")
			return nil
		},
	}
	input.addTo(s, cmd)
	return cmd
}

func newRender(s *session) *cobra.Command {
	var input inputFlags
	cmd := &cobra.Command{
		Use:   "render -c FILE... [STACK]",
		Short: "Print a self-contained manifest, for docker config create",
		Long: `Print one manifest that holds the files, their variables and their configs.

It never holds a secret: the commands that create those go to standard error.
It asks the swarm only for the salt that secrets are named by.`,
		Example: "  stackop render -c compose.yml shop | docker config create shop-v2 -",
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := s.loadInline(cmd.Context(), input, args)
			if err != nil {
				return err
			}
			if size := len(loaded.Manifest); size > manifest.MaxConfigBytes {
				s.warn(fmt.Sprintf("the manifest has %d bytes, and a config holds %d: pipe it through gzip",
					size, manifest.MaxConfigBytes))
			}
			if len(loaded.Secrets) > 0 {
				s.err.Say("Before you store the manifest, create its secrets:")
			}
			for _, secret := range loaded.Secrets {
				s.err.Say("  " + secret.Command)
			}
			_, err = s.stdout.Write(loaded.Manifest)
			return err
		},
	}
	input.addTo(s, cmd)
	return cmd
}

// loadInline loads again without the salt if no manager provides it. The loader warns of what that means.
func (s *session) loadInline(ctx context.Context, input inputFlags, args []string) (*bundle.Bundle, error) {
	var (
		piped   bytes.Buffer
		saltErr error
	)
	input.options.Inline, input.options.Stdin = true, io.TeeReader(s.stdin, &piped)
	loaded, err := s.load(ctx, input, args, func(ctx context.Context, e engine.Engine) (salt []byte, err error) {
		salt, saltErr = secrets.Salt(ctx, e)
		return salt, saltErr
	})
	if saltErr == nil || ctx.Err() != nil {
		return loaded, err
	}
	s.warn("the swarm's salt is not available: " + saltErr.Error())
	input.options.Stdin = &piped
	return s.load(ctx, input, args, nil)
}
