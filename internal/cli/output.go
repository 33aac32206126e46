package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// outputFormat is the value of -o.
type outputFormat struct{ json bool }

func (f *outputFormat) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Output `FORMAT`: text or json")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFormat) Type() string { return "format" }

func (f *outputFormat) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (f *outputFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	f.json = value == "json"
	return nil
}

// show prints a document as JSON, or for people.
func show[T any](s *session, format outputFormat, document T, text func(T)) error {
	if format.json {
		return s.out.JSON(document)
	}
	text(document)
	return nil
}
