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
)

func newRender(s *session) *cobra.Command {
	var (
		input      inputFlags
		seal       bool
		recipients []string
	)
	cmd := &cobra.Command{
		Use:   "render -c FILE... [STACK]",
		Short: "Print a self-contained manifest, for docker config create",
		Long: `Print one manifest that holds the files, their variables and their configs.

It never holds a secret's plaintext: the commands that create the secrets go to
standard error. It asks the swarm only for the salt that they are named by.
With --seal it holds them sealed to the controllers' key, and needs nothing else.`,
		Example: "  stackop render -c compose.yml shop | docker config create shop-v2 -\n" +
			"  stackop render --seal -c compose.yml shop > stack.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if seal || len(recipients) > 0 {
				sealer, err := s.sealer(cmd.Context(), recipients)
				if err != nil {
					return err
				}
				input.options.Seal = sealer.Seal
			}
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
	cmd.Flags().BoolVar(&seal, "seal", false, "Put the secrets into the manifest, sealed")
	addRecipientFlag(cmd, &recipients)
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
