package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/internal/report/doctor"
	"github.com/stackop/stackop/internal/version"
)

func newDoctor(s *session) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the engine, the quorum, the controllers, leases, canaries and Sources",
		Long: `Check what stackop depends on, and give the fix for each fault. It changes
nothing, and exits 1 if it finds a problem. It waits for a heartbeat of each
controller, which takes up to 5 seconds, or 15 if one is dead.`,
		Example:           "  stackop doctor",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, err := s.engine()
			if err != nil {
				return err
			}
			facts, err := doctor.Gather(cmd.Context(), e, clock.RealClock{}, version.String())
			if err != nil {
				return err
			}
			findings := doctor.Diagnose(facts)
			if err := show(s, format, findings, s.out.Findings); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Problem }) {
				return &exitError{code: exitOther}
			}
			return nil
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}
