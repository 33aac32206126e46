package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/swarm/store"
)

// These flags are shared by several commands.

func addNowFlag(cmd *cobra.Command, now *bool) {
	cmd.Flags().BoolVar(now, "now", false,
		"Skip the soak, steps, bake and approval; the canary must still come up and pass its checks")
}

func addRecordFlags(cmd *cobra.Command, by *store.Provenance) {
	cmd.Flags().StringVarP(&by.Note, "message", "m", "", "Say why, in `TEXT` that history keeps")
	cmd.Flags().StringVar(&by.Author, "author", "", "`NAME` for history (default: from CI, git or your login)")
}

func (s *session) addRevisionFlag(cmd *cobra.Command, revision *int, usage string) {
	cmd.Flags().IntVar(revision, "revision", 0, usage)
	completeFlag(cmd, "revision", s.completeFromStatus(revisionNumbers))
}

func (s *session) addServiceFlag(cmd *cobra.Command, service *string, usage string) {
	cmd.Flags().StringVar(service, "service", "", usage)
	completeFlag(cmd, "service", s.completeFromStatus(serviceNames))
}

func addShowEnvFlag(cmd *cobra.Command, showEnv *bool) {
	cmd.Flags().BoolVar(showEnv, "show-env", false, "Show the values of environment variables")
}
