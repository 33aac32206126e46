package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
)

type logsOptions struct {
	query      report.LogQuery
	format     outputFormat
	since      time.Duration
	timestamps bool
}

func newLogs(s *session) *cobra.Command {
	options := logsOptions{}
	options.query.Tail = 100
	cmd := &cobra.Command{
		Use:   "logs STACK [SERVICE]",
		Short: "Show the logs of the stable tasks, canaries, checks and a one-shot's last run",
		Long: `Show a stack's logs in the order of their times. Each line starts with its service,
its role (stable, canary, check or run) and its task. It needs no controller.`,
		Example: `  stackop logs shop web
  stackop logs shop --follow --tail 0
  stackop logs shop --since 10m`,
		Args:              stackAndMore(1),
		ValidArgsFunction: s.completeStackThen(serviceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.logs(cmd.Context(), options, args)
		},
	}
	options.format.addTo(cmd)
	flags := cmd.Flags()
	timeout := flags.Duration("timeout", 0, "Stop after this long (default: 10m, or no limit with --follow)")
	limitCommand(cmd, func() time.Duration {
		if options.query.Follow {
			return *timeout
		}
		return cmp.Or(*timeout, readTimeout)
	})
	flags.BoolVarP(&options.query.Follow, "follow", "f", false, "Keep showing new lines and new canaries, until Ctrl-C")
	flags.FuncP("tail", "n", "Start with each task's last `N` lines, or all (default 100)", func(value string) error {
		lines, err := strconv.Atoi(value)
		if value == "all" {
			lines, err = -1, nil
		} else if err != nil || lines < 0 {
			return errors.New("give a number of lines, or all")
		}
		options.query.Tail = lines
		return err
	})
	flags.DurationVar(&options.since, "since", 0, "Leave out what is older than this, such as 10m")
	flags.BoolVarP(&options.timestamps, "timestamps", "t", false, "Show each line's time")
	flags.BoolVar(&options.query.EarlierRuns, "all-runs", false, "Show a one-shot's earlier runs too")
	return cmd
}

func (s *session) logs(ctx context.Context, options logsOptions, args []string) error {
	query := options.query
	c, status, err := s.findStack(ctx, args[0])
	if err != nil {
		return err
	}
	query.Stack, query.Status = args[0], status
	if len(args) > 1 {
		if query.Service, err = findService(status, query.Stack, args[1]); err != nil {
			return err
		}
	}
	if options.since > 0 {
		query.Since = time.Now().Add(-options.since)
	}
	printLine, printed := s.out.LogLines(options.timestamps), false
	query.OnProblem = func(problem string) { s.warn(problem) }
	query.OnLine = func(line report.LogLine) {
		printed = true
		if options.format.json {
			_ = s.out.JSONLine(line)
		} else {
			printLine(line)
		}
	}
	err = report.ReadLogs(ctx, c.Engine, query)
	if query.Follow && (errors.Is(err, context.Canceled) || errors.Is(err, client.ErrTimedOut)) {
		return nil
	}
	if err == nil && !printed {
		s.err.Say("There are no such log lines. Swarm keeps those of only the last few tasks.")
	}
	return err
}
