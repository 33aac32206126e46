// Package check is `stackop check`, the program that tests a new version from
// inside its networks.
//
// The controllers learn its result only from the state of its task. The health probe keeps
// the task starting until the check has first passed. The program then runs for
// as long as the check keeps passing, and exits with the reason when it does not.
package check

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/stackop/stackop/internal/check/protocol"
	"github.com/stackop/stackop/internal/parallel"
)

// defaultMarker is on the one file system that a read-only container can write to.
const defaultMarker = "/dev/shm/stackop-check-passed"

var (
	errUsage       = errors.New("usage: stackop check http|prometheus|probe [flags]")
	errUnreachable = errors.New("no longer reachable")
	errRefused     = errors.New("refused")
)

// watcher is one kind of check.
type watcher interface {
	// define declares its flags, and prepare takes the other arguments once those are parsed.
	define(flags *flag.FlagSet)
	prepare(args []string) error
	// watch calls passed when the check first passes, and returns when it fails.
	watch(ctx context.Context, out *log.Logger, passed func() error) error
}

// Main runs the check that args describe, until it fails or ctx ends.
func Main(ctx context.Context, args []string, stdout io.Writer) (exitCode int) {
	out := log.New(stdout, "", 0)
	err := run(ctx, args, out)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		out.Print("the check was stopped")
		return protocol.ExitStopped
	}
	out.Print(oneLine(err))
	switch {
	case errors.Is(err, errUsage):
		return protocol.ExitUsage
	case errors.Is(err, errUnreachable):
		return protocol.ExitUnreachable
	case errors.Is(err, errRefused):
		return protocol.ExitRefused
	default:
		return protocol.ExitFailed
	}
}

func run(ctx context.Context, args []string, out *log.Logger) error {
	if len(args) == 0 {
		return errUsage
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	marker := flags.String("marker", defaultMarker, "the file that records the first pass")

	var headers headers
	headers.define(flags)

	var w watcher
	switch args[0] {
	case "http":
		w = &httpCheck{headers: &headers}
	case "prometheus":
		w = &prometheusCheck{headers: &headers}
	case "probe":
		patience := flags.Duration("patience", protocol.ProbePatience, "how long to wait for the first pass")
		if err := flags.Parse(args[1:]); err != nil {
			return fmt.Errorf("%w; %w", err, errUsage)
		}
		return probe(ctx, *marker, *patience)
	default:
		return errUsage
	}

	w.define(flags)
	err := flags.Parse(args[1:])
	if err == nil {
		err = w.prepare(flags.Args())
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, errUsage)
	}
	if err := headers.readSecrets(); err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	out.SetOutput(concealingLog{out.Writer(), &headers})
	return w.watch(ctx, out, func() error {
		out.Print("passing")
		return os.WriteFile(*marker, nil, 0o600)
	})
}

func probe(ctx context.Context, marker string, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if _, err := os.Stat(marker); err == nil {
			return nil
		}
		if parallel.Sleep(ctx, 25*time.Millisecond) != nil {
			return errors.New("the check has not passed yet")
		}
	}
}

// waitLog says what a check is waiting for, each time that changes.
type waitLog struct {
	out  *log.Logger
	last string
}

func (w *waitLog) note(reason error) {
	if line := oneLine(reason); line != w.last {
		w.last = line
		w.out.Print("waiting: ", line)
	}
}

// oneLine makes a reason, which may quote a server, fit to be a log's last line.
func oneLine(reason error) string {
	return strings.Join(strings.FieldsFunc(reason.Error(), func(r rune) bool { return r <= ' ' || r == 0x7f }), " ")
}
