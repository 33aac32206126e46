package cli

import (
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/stackop/stackop/internal/export"
)

func newExport(s *session) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "export STACK",
		Short: "Print a Compose file that docker stack deploy takes with no restart",
		Long: `Print the stack as it runs, as a Compose file. docker stack deploy takes it and
restarts no task. It holds the values of environment variables, and no secret.`,
		Example:           "  stackop export shop > shop.yml",
		Args:              oneStack,
		ValidArgsFunction: s.completeStack(),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, snap, err := s.snapshot(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			file, warnings, err := export.Compose(snap)
			s.warn(warnings...)
			if err != nil {
				return err
			}
			if !format.json {
				_, err = s.stdout.Write(file)
				return err
			}
			var document map[string]any
			if err := yaml.Unmarshal(file, &document); err != nil {
				return err
			}
			return s.out.JSON(document)
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}
