package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func newSource(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "source",
		Short:   "Deploy from git",
		Example: "  stackop source add https://git.example/ops/infra.git\n  stackop source ls",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, command := range cmd.Commands() {
				names = append(names, command.Name())
			}
			return usageError(cmd, fmt.Errorf("source has no command %q; %s", args[0], suggest(args[0], names)))
		},
	}
	cmd.AddCommand(newSourceAdd(s), newSourceList(s), newSourceStatus(s), newSourceSync(s),
		newSourceSuspend(s, true), newSourceSuspend(s, false), newSourceRemove(s))
	return cmd
}

func newSourceList(s *session) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List the Sources",
		Example:           "  stackop source ls",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := s.client()
			if err != nil {
				return err
			}
			sources, err := report.Sources(cmd.Context(), c)
			if err != nil {
				return err
			}
			stale := staleness(cmd.Context(), c)
			defer s.warnIfStale(stale)
			for i := range sources {
				sources[i].Stale = stale != nil
			}
			defer func() {
				abandoned, _ := report.AbandonedStacks(cmd.Context(), c, sources)
				for _, stack := range abandoned {
					s.warn(stack.Warning())
				}
			}()
			return show(s, format, sources, func(sources []report.Source) { s.out.Sources(sources, time.Now()) })
		},
	}
	format.addTo(cmd)
	addReadTimeout(cmd)
	return cmd
}

// sourceCommand is what the commands that name one Source share.
type sourceCommand struct {
	*session
	client.Client
	name    string
	configs store.Sources
	inForce store.Source
	format  outputFormat
	waiting waitOptions
}

// onSource makes a command that finds the Source which its argument names, and then calls run.
func (s *session) onSource(cmd *cobra.Command, run func(context.Context, sourceCommand) error) *cobra.Command {
	command := sourceCommand{session: s}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usageError(cmd,
				fmt.Errorf("%s takes the name of one Source; `stackop source ls` lists them", cmd.Name()))
		}
		return nil
	}
	cmd.ValidArgsFunction = s.completeFromSwarm(func(ctx context.Context, c client.Client, _ []string) []string {
		return sourceNames(ctx, c)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := command.find(cmd.Context(), args[0]); err != nil {
			return err
		}
		return run(cmd.Context(), command)
	}
	command.format.addTo(cmd)
	command.waiting.addTo(cmd)
	return cmd
}

func (c *sourceCommand) find(ctx context.Context, name string) (err error) {
	c.name = name
	if c.Client, err = c.client(); err != nil {
		return err
	}
	if c.configs, err = c.Source(ctx, name); err != nil {
		return err
	}
	var found bool
	if c.inForce, found = c.configs.InForce(); found && name != "" {
		return nil
	}
	if names := sourceNames(ctx, c.Client); len(names) > 0 {
		return fmt.Errorf("there is no Source %s; %s", name, suggest(name, names))
	}
	return fmt.Errorf("there is no Source %s, nor any other; `stackop source add URL` adds one", name)
}

func sourceNames(ctx context.Context, c client.Client) (names []string) {
	sources, _ := report.Sources(ctx, c)
	for _, source := range sources {
		names = append(names, source.Source)
	}
	return text.Distinct(names)
}

func newSourceStatus(s *session) *cobra.Command {
	var wait bool
	cmd := s.onSource(&cobra.Command{
		Use:     "status SOURCE",
		Short:   "Show a Source's commit and its stacks",
		Example: "  stackop source status infra\n  stackop source status infra --wait --timeout 10m",
	}, func(ctx context.Context, c sourceCommand) error {
		stale, document := staleness(ctx, c.Client), report.SourceOf(c.name, c.inForce)
		switch {
		case wait && stale != nil:
			return stale
		case wait:
			return c.await(ctx, c.inForce.ID)
		}
		defer c.warnIfStale(stale)
		document.Stale = stale != nil
		return show(c.session, c.format, document, c.out.Source)
	})
	cmd.Flags().BoolVar(&wait, "wait", false, "Wait for the result of the commit, and exit as apply would")
	return cmd
}

func newSourceSync(s *session) *cobra.Command {
	var (
		resubmit []string
		detach   bool
	)
	cmd := s.onSource(&cobra.Command{
		Use:   "sync SOURCE",
		Short: "Fetch now, and wait for the result",
		Long: `Fetch now, and wait until every stack has its result. It exits as apply would.

A stack is submitted only if it has changed in git. --resubmit submits it anyway,
which undoes a rollback, a hotfix or a delete.`,
		Example: "  stackop source sync infra\n  stackop source sync infra --resubmit shop",
	}, func(ctx context.Context, c sourceCommand) error {
		request := sourceapi.Sync{Spec: sourceapi.SyncSpec{Source: c.name, Resubmit: resubmit}}
		if errs := request.Validate(); len(errs) > 0 {
			return fmt.Errorf("--resubmit %q %s", errs[0].BadValue, errs[0].Detail)
		}
		if err := c.RequireController(ctx, nothingStored); err != nil {
			return err
		}
		id, err := c.SubmitSync(ctx, request.Spec, store.Provenance{})
		if err != nil {
			return err
		}
		if detach {
			return show(c.session, c.format, report.SourceOf(c.name, c.inForce), func(report.Source) {
				c.out.Say("Asked the Source " + c.name + " to fetch.")
				c.out.Next("stackop source status "+c.name, "see the result")
			})
		}
		sync, err := c.AwaitSync(ctx, id)
		if err != nil {
			return c.stoppedWaiting(err)
		}
		if sync.Phase() == v1alpha1.PhaseRejected {
			return &exitError{exitFailed, errors.New(sync.Message())}
		}
		return c.await(ctx, c.inForce.ID)
	})
	cmd.Flags().StringSliceVar(&resubmit, "resubmit", nil, "Submit this `STACK` even if it has not changed in git")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "Exit once the request is stored")
	return cmd
}

func newSourceSuspend(s *session, suspend bool) *cobra.Command {
	verb, short := "resume", "Deploy a suspended Source's commits again"
	if suspend {
		verb, short = "suspend", "Stop fetching and submitting; rollouts under way go on"
	}
	return s.onSource(&cobra.Command{
		Use: verb + " SOURCE", Short: short, Example: "  stackop source " + verb + " infra",
	}, func(ctx context.Context, c sourceCommand) error {
		id, err := c.setSuspend(ctx, suspend)
		if err != nil {
			return err
		}
		config, err := c.awaitAnswer(ctx, id)
		if err != nil {
			return err
		}
		return show(c.session, c.format, report.SourceOf(c.name, config), func(report.Source) {
			if suspend {
				c.out.Success("Suspended the Source " + c.name + ". Its stacks run on.")
				c.out.Next("stackop source resume "+c.name, "deploy its commits again")
			} else {
				c.out.Success("Resumed the Source " + c.name + ".")
				c.out.Next("stackop source status "+c.name+" --wait", "follow its newest commit")
			}
		})
	})
}

// awaitAnswer only warns if no controller runs, because a config is in force from when it is stored.
func (c sourceCommand) awaitAnswer(ctx context.Context, id string) (store.Source, error) {
	if err := c.RequireController(ctx, "the Source's status is out of date"); err != nil {
		c.warn(err.Error())
		config, err := c.Engine.Config(ctx, id)
		return store.SourceOf(config), err
	}
	config, err := c.AwaitSource(ctx, id, func(*sourceapi.SourceStatus) bool { return true })
	return config, c.stoppedWaiting(err)
}

// setSuspend stores the manifest again if that changes it, and returns the ID of the config in force.
func (c sourceCommand) setSuspend(ctx context.Context, suspend bool) (id string, err error) {
	current, err := source.Parse("the config "+c.inForce.Spec.Name, c.inForce.Spec.Data)
	if err != nil {
		return "", fmt.Errorf("the Source is Invalid, and so deploys nothing: %w", err)
	}
	if current.Spec.Suspend == suspend {
		return c.inForce.ID, nil
	}
	data, err := manifest.WithSuspend(c.inForce.Spec.Data, suspend)
	if err != nil {
		return "", err
	}
	return c.SubmitSource(ctx, c.name, data)
}

func newSourceRemove(s *session) *cobra.Command {
	return s.onSource(&cobra.Command{
		Use:     "rm SOURCE",
		Aliases: []string{"remove"},
		Short:   "Remove a Source, and leave its stacks running",
		Example: "  stackop source rm infra",
	}, func(ctx context.Context, c sourceCommand) error {
		if err := c.RemoveSource(ctx, c.configs); err != nil {
			return err
		}
		return show(c.session, c.format, report.SourceOf(c.name, c.inForce), func(removed report.Source) {
			var stacks []string
			for _, stack := range removed.Stacks {
				if stack.Commit != "" && stack.State != sourceapi.StackContested {
					stacks = append(stacks, stack.Stack)
				}
			}
			c.out.Success("Removed the Source " + c.name + ".")
			if len(stacks) > 0 {
				c.out.Say("Its stacks keep running, and follow no commit: " + text.List(stacks) + ".")
			}
		})
	})
}
