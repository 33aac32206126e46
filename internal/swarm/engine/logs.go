package engine

import (
	"context"
	"time"
)

// LogReader is an Engine that can tell which task printed each line.
type LogReader interface {
	// ReadLogs calls handle with each line of a service's tasks, in order for each task. Without Follow it ends
	// once no line has come for some seconds, as when a node is down. Its error then says that some may be missing.
	ReadLogs(ctx context.Context, serviceID string, options LogOptions, handle func(LogLine)) error
}

// LogOptions choose the lines to read.
type LogOptions struct {
	// Tail is how many of each task's last lines to start with, or negative for all.
	Tail int
	// Since leaves out what is older, unless it is zero.
	Since  time.Time
	Follow bool
}

// LogLine is one line that a task printed, with the time of its node.
type LogLine struct {
	TaskID string
	Time   time.Time
	Text   string
}
