// Package protocol is what the controllers and `stackop check` agree on: the
// arguments that start a check, and the exit codes that end it. It is pure.
package protocol

import (
	"strconv"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// The exit codes. Only the probe ever exits 0.
const (
	ExitFailed = 1
	ExitUsage  = 2
	// ExitUnreachable means that a canary which had answered timed out or had
	// no route. That is not its fault if its node has died.
	ExitUnreachable = 3
	// ExitStopped means that the check was told to stop, and says nothing of the canary.
	ExitStopped = 4
)

// ProbePatience is how long one run of the health probe waits for the check to pass for the first time.
const ProbePatience = 10 * time.Second

// HTTPArgs are the arguments for requesting each of urls. patience is how long they may take to start listening.
func HTTPArgs(urls []string, patience time.Duration) []string {
	return append([]string{"http", "--patience=" + patience.String()}, urls...)
}

// PrometheusArgs are the arguments for c. patience is how long its query may take to return data.
func PrometheusArgs(c v1alpha1.PrometheusCheck, patience time.Duration) []string {
	args := []string{"prometheus", "--patience=" + patience.String(), "--url=" + c.URL, "--query=" + c.Query}
	if c.Min != nil {
		args = append(args, "--min="+strconv.FormatFloat(*c.Min, 'g', -1, 64))
	}
	if c.Max != nil {
		args = append(args, "--max="+strconv.FormatFloat(*c.Max, 'g', -1, 64))
	}
	return args
}

// ProbeArgs are the arguments for the health probe.
func ProbeArgs() []string { return []string{"probe"} }
