package docker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// maxLogLine is far above the 16 KiB at which an engine splits a line.
const maxLogLine = 1 << 20

var errLogsStalled = engine.NewError(engine.ErrUnknownOutcome,
	"a node did not answer within "+logsTimeout.String()+", so some lines may be missing")

// ServiceLogs implements engine.Engine. The stream never ends while a task's node is
// down, so the lines that came before the time ran out count as the answer.
func (d *Engine) ServiceLogs(ctx context.Context, id string, n int) ([]string, error) {
	return call(ctx, d, "ServiceLogs", logsTimeout, func(ctx context.Context) ([]string, error) {
		var lines []engine.LogLine
		err := d.streamLogs(ctx, id, engine.LogOptions{Tail: max(n, 0)}, func(line engine.LogLine) {
			lines = append(lines, line)
		})
		if err != nil && len(lines) == 0 && !errors.Is(err, errLogsCutShort) {
			return nil, err
		}
		slices.SortStableFunc(lines, func(a, b engine.LogLine) int { return a.Time.Compare(b.Time) })
		var texts []string
		for _, line := range lines[max(len(lines)-max(n, 0), 0):] {
			texts = append(texts, line.Text)
		}
		return texts, nil
	})
}

// ReachTasks implements engine.Engine. A request for logs is the only call that Swarm passes on to a task's node.
func (d *Engine) ReachTasks(ctx context.Context, id string) error {
	_, err := call(ctx, d, "ReachTasks", logsTimeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, d.streamLogs(ctx, id, engine.LogOptions{}, func(engine.LogLine) {})
	})
	return err
}

// ReadLogs implements engine.LogReader.
func (d *Engine) ReadLogs(
	ctx context.Context, id string, options engine.LogOptions, handle func(engine.LogLine),
) error {
	if options.Follow {
		return classify(d.streamLogs(ctx, id, options, handle))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(logsTimeout, func() { cancel(errLogsStalled) })
	defer silence.Stop()
	err := d.streamLogs(ctx, id, options, func(line engine.LogLine) {
		silence.Stop()
		handle(line)
		silence.Reset(logsTimeout)
	})
	if err != nil && errors.Is(context.Cause(ctx), errLogsStalled) {
		return errLogsStalled
	}
	return classify(err)
}

var errLogsCutShort = errors.New("some lines may be missing")

func (d *Engine) streamLogs(
	ctx context.Context, id string, options engine.LogOptions, handle func(engine.LogLine),
) error {
	request := container.LogsOptions{
		ShowStdout: true, ShowStderr: true, Timestamps: true, Details: true, Follow: options.Follow, Tail: "all",
	}
	if options.Tail >= 0 {
		request.Tail = strconv.Itoa(options.Tail)
	}
	if !options.Since.IsZero() {
		request.Since = options.Since.Format(time.RFC3339Nano)
	}
	body, err := d.api.ServiceLogs(ctx, id, request)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	stream, parser := bufio.NewReader(body), &logParser{handle: handle}
	// A service with a terminal has no frames, and starts with the digits of a timestamp.
	if first, err := stream.Peek(1); err == nil && first[0] <= byte(stdcopy.Systemerr) {
		// An error frame, such as the one for a lost node, ends the lines.
		if _, err := stdcopy.StdCopy(parser, parser, stream); err != nil {
			return fmt.Errorf("%w: %w", errLogsCutShort, err)
		}
		return nil
	} else if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLogLine)
	for lines.Scan() {
		parser.parse(lines.Text())
	}
	return lines.Err()
}

// logParser reads lines of the form "TIME KEY=VALUE,... TEXT". One without a time goes on from the last.
type logParser struct {
	handle func(engine.LogLine)
	last   engine.LogLine
}

// Write takes one frame, which ends a line.
func (p *logParser) Write(frame []byte) (int, error) {
	for line := range strings.Lines(string(frame)) {
		p.parse(line)
	}
	return len(frame), nil
}

func (p *logParser) parse(line string) {
	p.last.Text = strings.TrimRight(line, "\r\n")
	stamp, rest, _ := strings.Cut(p.last.Text, " ")
	if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
		p.last = engine.LogLine{Time: at, Text: rest}
		details, text, _ := strings.Cut(rest, " ")
		for detail := range strings.SplitSeq(details, ",") {
			if id, found := strings.CutPrefix(detail, "com.docker.swarm.task.id="); found {
				p.last.TaskID, p.last.Text = id, text
			}
		}
	}
	p.handle(p.last)
}
