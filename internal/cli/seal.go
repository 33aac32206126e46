package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/secrets"
)

func newSeal(s *session) *cobra.Command {
	var recipients []string
	cmd := &cobra.Command{
		Use:   "seal",
		Short: "Encrypt standard input so that only the controllers can read it",
		Long: `Print standard input as an armoured age file for the controllers' key. It is safe
to commit, as a secret's x-stackop.sealed or as a credential of a Source.

Every byte is kept, a last newline too. On a terminal it reads one line, unseen.
The controllers' key cannot be read back, so give a key of your own with
--recipient if the value must outlive this swarm.`,
		Example: `  printf %s "$DB_PASSWORD" | stackop seal
  stackop seal --recipient "$BACKUP_KEY" < tls.key`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 { // The argument is not repeated: it is likely the secret.
				return usageError(cmd, errors.New("seal reads standard input, and takes no arguments"))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sealer, err := s.sealer(cmd.Context(), recipients)
			if err != nil {
				return err
			}
			value, err := s.readValue()
			if err != nil {
				return err
			}
			sealed, err := sealer.Seal(value)
			if err == nil {
				_, err = io.WriteString(s.stdout, sealed)
			}
			return err
		},
	}
	addRecipientFlag(cmd, &recipients)
	addReadTimeout(cmd)
	return cmd
}

func addRecipientFlag(cmd *cobra.Command, recipients *[]string) {
	cmd.Flags().StringArrayVarP(recipients, "recipient", "r", nil, "Also seal to this age or SSH public `KEY`")
}

func (s *session) sealer(ctx context.Context, recipients []string) (secrets.Sealer, error) {
	e, err := s.engine()
	if err != nil {
		return secrets.Sealer{}, err
	}
	return secrets.NewSealer(ctx, e, recipients)
}
