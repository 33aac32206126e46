package docker

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

const maxLogBytes = 4 << 20

// ServiceLogs implements engine.Engine. The stream never ends while a task's node is
// down, so the lines that came before the time ran out count as the answer.
func (d *Engine) ServiceLogs(ctx context.Context, id string, n int) ([]string, error) {
	return call(ctx, d, "ServiceLogs", logsTimeout, func(ctx context.Context) ([]string, error) {
		body, err := d.api.ServiceLogs(ctx, id, container.LogsOptions{
			ShowStdout: true, ShowStderr: true, Timestamps: true, Tail: strconv.Itoa(max(n, 0)),
		})
		if err != nil {
			return nil, err
		}
		defer func() { _ = body.Close() }()
		stream, err := io.ReadAll(io.LimitReader(body, maxLogBytes))
		if err != nil && len(stream) == 0 {
			return nil, err
		}
		return lastLines(unframe(stream), max(n, 0)), nil
	})
}

// unframe merges stdout and stderr. A service with a terminal has no frames,
// and starts with the digits of a timestamp.
func unframe(stream []byte) string {
	if len(stream) == 0 || stream[0] > byte(stdcopy.Systemerr) {
		return string(stream)
	}
	var text strings.Builder
	// An error frame, such as the one for a lost node, ends the lines.
	_, _ = stdcopy.StdCopy(&text, &text, bytes.NewReader(stream))
	return text.String()
}

// lastLines orders the lines of all tasks by their timestamps, which it drops.
func lastLines(text string, n int) []string {
	type entry struct {
		at   time.Time
		text string
	}
	var entries []entry
	var at time.Time
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		stamp, rest, _ := strings.Cut(line, " ")
		if parsed, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			at, line = parsed, rest
		}
		entries = append(entries, entry{at, line})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var lines []string
	for _, e := range entries[max(len(entries)-n, 0):] {
		lines = append(lines, e.text)
	}
	return lines
}
