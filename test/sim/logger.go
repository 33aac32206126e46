package sim

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
)

// logSink puts a replica's errors in the trace. A panic in a pass, or an illegal
// move of a service's state machine, ends the run, although a replica would survive either.
type logSink struct {
	process *process
	// stack is the key of the pass that the manager made this logger for.
	stack string
}

// passOf names the stack that a call is made for. It is empty outside a pass.
func passOf(ctx context.Context) string {
	sink, _ := logr.FromContextOrDiscard(ctx).GetSink().(logSink)
	return sink.stack
}

// processOf finds the process that a pass or a job runs in.
func processOf(ctx context.Context) *process {
	sink, _ := logr.FromContextOrDiscard(ctx).GetSink().(logSink)
	return sink.process
}

func (s logSink) WithValues(pairs ...any) logr.LogSink {
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i] == "stack" || pairs[i] == "image" {
			s.stack = fmt.Sprint(pairs[i+1])
		}
	}
	return s
}

func (s logSink) Error(err error, message string, pairs ...any) {
	if err != nil && (strings.HasPrefix(err.Error(), "panic: ") || strings.Contains(err.Error(), "illegal move")) {
		// A panic here would leave the replica waiting for this goroutine, and the run would never end.
		s.process.world.require(Crashed, false, noExcuse, "%v %v", err, pairs)
	}
	if p := s.process; !p.dead {
		p.world.logf(p.id, "logs %q: %v", strings.TrimSpace(s.stack+" "+message), err)
	}
}

func (s logSink) WithName(string) logr.LogSink { return s }
func (logSink) Init(logr.RuntimeInfo)          {}
func (logSink) Enabled(int) bool               { return false }
func (logSink) Info(int, string, ...any)       {}
