// Package cli is stackop's commands. Apart from install, uninstall and source rm,
// they change a swarm only by creating configs and secrets.
//
// A command reads its flags and calls the packages below this one: submit stores
// a revision or an action, follow waits for its result, and view prints it.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/docker/cli/cli-plugins/plugin"
	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/check"
)

// Main runs the command in os.Args, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	s := newSession(os.Stdin, os.Stdout, os.Stderr)
	if !plugin.RunningStandalone() {
		return s.exit(runAsPlugin(ctx, s))
	}
	return s.run(ctx, os.Args[1:])
}

func (s *session) run(ctx context.Context, args []string) int {
	root := newRoot(s)
	s.docker = dockerFromFlags(root.PersistentFlags(), s.stderr)
	root.SetArgs(args)
	return s.exit(root.ExecuteContext(ctx))
}

func newRoot(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:   "stackop",
		Short: "Deploy stacks to Docker Swarm, with canaries",
		Example: `  stackop install
  stackop plan -c compose.yml shop
  stackop apply -c compose.yml shop`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(s.stdin)
	root.SetOut(s.stdout)
	root.SetErr(s.stderr)
	root.SetFlagErrorFunc(usageError)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Deploy:", []*cobra.Command{newApply(s), newPlan(s), newValidate(s), newRender(s), newSeal(s), newSource(s)}},
		{"Look:", []*cobra.Command{
			newList(s), newStatus(s), newLogs(s), newHistory(s), newShow(s), newDiff(s), newExport(s), newUI(s),
		}},
		{"Steer:", append(newActions(s), newRollback(s), newScale(s), newRestart(s), newLogout(s))},
		{"Set up:", []*cobra.Command{newInstall(s), newUninstall(s), newDoctor(s), newVersion(s), newController(s)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(newCheck(s))
	return root
}

// newCheck is what a canary's http and prometheus checks run.
func newCheck(s *session) *cobra.Command {
	return &cobra.Command{
		Use:                "check",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return &exitError{code: check.Main(cmd.Context(), args, s.stdout)}
		},
	}
}

// usageError adds the command's first example to a mistake in its arguments.
func usageError(cmd *cobra.Command, err error) error {
	example, _, _ := strings.Cut(cmd.Example, "\n")
	return fmt.Errorf("%w\nFor example: %s\nSee `%s --help`", err, strings.TrimSpace(example), cmd.CommandPath())
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("%s takes no arguments, and got %q", cmd.Name(), args[0]))
	}
	return nil
}

func oneStack(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, fmt.Errorf("%s takes the name of one stack; `stackop ls` lists them", cmd.Name()))
	}
	return nil
}

// stackAndMore takes a stack's name, and at most so many arguments after it. With -1 it takes any number.
func stackAndMore(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if most >= 0 && len(args) > most+1 {
			return usageError(cmd, fmt.Errorf("%s got an argument too many, %q", cmd.Name(), args[most+1]))
		}
		return oneStack(cmd, args[:min(len(args), 1)])
	}
}
