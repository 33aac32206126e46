package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/report"
)

type planOptions struct {
	input                       inputFlags
	format                      outputFormat
	detailed, showEnv, withAuth bool
}

func newPlan(s *session) *cobra.Command {
	var options planOptions
	cmd := &cobra.Command{
		Use:   "plan -c FILE... [STACK]",
		Short: "Show what apply would change and restart",
		Long: `Run the controllers' planner on the files, and write nothing. It works before
the controllers are installed, so it can show what adoption would do.

It exits 3 if the revision would be refused. With --detailed-exitcode it exits
0 for no changes and 2 for changes, and 1 rather than 2 for invalid input.`,
		Example: `  stackop plan -c compose.yml shop
  stackop plan --adopt -c compose.yml shop
  stackop plan --detailed-exitcode -o json -c compose.yml shop`,
		RunE: func(cmd *cobra.Command, args []string) error {
			preview, err := s.preview(cmd.Context(), options, args)
			if err != nil && options.detailed {
				return &exitError{exitOther, err}
			} else if err != nil {
				return err
			}
			return s.showPlan(preview, options)
		},
	}
	options.input.addTo(s, cmd)
	options.addTo(cmd)
	addReadTimeout(cmd)
	cmd.Flags().BoolVar(&options.detailed, "detailed-exitcode", false,
		"Exit 0 for no changes, 2 for changes and 1 for an error")
	return cmd
}

// addTo adds the flags that say how a plan is made and shown.
func (o *planOptions) addTo(cmd *cobra.Command) {
	o.format.addTo(cmd)
	addShowEnvFlag(cmd, &o.showEnv)
	cmd.Flags().BoolVar(&o.withAuth, "with-registry-auth", false,
		"Use your registry logins to look images up for the plan")
}

func (s *session) preview(ctx context.Context, options planOptions, args []string) (report.Plan, error) {
	loaded, err := s.load(ctx, options.input, args, saltOrPlaceholder)
	if err != nil {
		return report.Plan{}, err
	}
	e, err := s.engine()
	if err != nil {
		return report.Plan{}, err
	}
	input, err := s.withLogins(loaded, options.withAuth)
	if err != nil {
		return report.Plan{}, err
	}
	return report.PlanOf(ctx, e, input)
}

func (s *session) showPlan(preview report.Plan, options planOptions) error {
	if !options.showEnv {
		preview = report.Concealed(preview)
	}
	s.warn(preview.Warnings...)
	switch err := show(s, options.format, preview, s.out.Plan); {
	case err != nil:
		return err
	case preview.Refusal != "":
		return &exitError{exitFailed, errors.New("the revision would fail, and change nothing: " + preview.Refusal)}
	case options.detailed && !preview.Empty():
		return &exitError{code: exitChanges}
	default:
		return nil
	}
}
