package report

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	failureLogLines   = 10
	maxFailedServices = 3
	logsTimeout       = 10 * time.Second
)

// Logs are the last lines of a service that failed.
type Logs struct {
	// Service is its full name.
	Service string
	Lines   []string
}

// FailureLogs reads the last lines of what failed: the canary, or else the service itself.
func FailureLogs(ctx context.Context, e engine.Engine, stack string, status *v1alpha1.StackStatus) []Logs {
	failed := failedServices(status)
	if len(failed) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	canaries, _ := e.Services(ctx, canariesOf(stack))
	var logs []Logs
	for _, name := range failed[:min(len(failed), maxFailedServices)] {
		service := spec.FullName(stack, name)
		for _, canary := range canaries {
			if canary.Spec.Labels[v1alpha1.LabelSiblingOf] == name {
				service = canary.Spec.Name
			}
		}
		// Not every logging driver can be read back, so a service with no lines is still listed.
		if lines, err := e.ServiceLogs(ctx, service, failureLogLines); !errors.Is(err, engine.ErrNotFound) {
			logs = append(logs, Logs{Service: service, Lines: lines})
		}
	}
	return logs
}

func failedServices(status *v1alpha1.StackStatus) []string {
	if status == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(status.Services)), func(name string) bool {
		change := status.Services[name].Change
		return change == nil || change.Stage != v1alpha1.StageFailed
	})
}
