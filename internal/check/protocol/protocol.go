// Package protocol is what the controllers and `stackop check` agree on: the
// arguments that start a check, and the exit codes that end it. It is pure.
package protocol

import (
	"maps"
	"slices"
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
	// ExitRefused means that the check could not ask its question, and that another attempt could not either.
	ExitRefused = 5
)

// ProbePatience is how long one run of the health probe waits for the check to pass for the first time.
const ProbePatience = 10 * time.Second

// SecretsDir is where a check's secrets are mounted, under the names TokenFile and HeadersFile.
const (
	SecretsDir  = "/run/secrets/"
	TokenFile   = "token"
	HeadersFile = "headers"
)

// HTTPArgs are the arguments for asking each of urls as c says. patience is how long they may take to start listening.
func HTTPArgs(c v1alpha1.HTTPCheck, urls []string, patience time.Duration) []string {
	args := append([]string{"http", "--patience=" + patience.String()}, requestArgs(c.CheckRequest)...)
	if c.Status != 0 {
		args = append(args, "--status="+strconv.Itoa(c.Status))
	}
	if c.Body != "" {
		args = append(args, "--body="+c.Body)
	}
	if c.MaxLatency != nil {
		args = append(args, "--max-latency="+c.MaxLatency.Duration.String())
	}
	if c.MaxFailures != 0 {
		args = append(args, "--max-failures="+strconv.Itoa(c.MaxFailures))
	}
	return append(args, urls...)
}

// PrometheusArgs are the arguments for c, whose query has no placeholder left. patience is how long it
// may take to return data, and outage how long the server may then fail to give a whole answer.
func PrometheusArgs(c v1alpha1.PrometheusCheck, patience, outage time.Duration) []string {
	args := []string{
		"prometheus", "--patience=" + patience.String(), "--outage=" + outage.String(),
		"--url=" + c.URL, "--query=" + c.Query,
	}
	if c.Min != nil {
		args = append(args, "--min="+strconv.FormatFloat(*c.Min, 'g', -1, 64))
	}
	if c.Max != nil {
		args = append(args, "--max="+strconv.FormatFloat(*c.Max, 'g', -1, 64))
	}
	return append(args, requestArgs(c.CheckRequest)...)
}

func requestArgs(r v1alpha1.CheckRequest) (args []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		args = append(args, "--header="+name+": "+r.Headers[name])
	}
	if r.TokenSecret != "" {
		args = append(args, "--token-file="+SecretsDir+TokenFile)
	}
	if r.HeadersSecret != "" {
		args = append(args, "--headers-file="+SecretsDir+HeadersFile)
	}
	return args
}

// ProbeArgs are the arguments for the health probe.
func ProbeArgs() []string { return []string{"probe"} }
