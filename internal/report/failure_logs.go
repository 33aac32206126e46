package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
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

// FailureLogs reads the last lines of what failed: the canary, or else the service itself. Earlier runs are left out.
func FailureLogs(ctx context.Context, e engine.Engine, stack string, status *v1alpha1.StackStatus) []Logs {
	failed := failedServices(status)
	if len(failed) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	services, _ := load.Services(ctx, e, stack)
	var logs []Logs
	for _, name := range failed[:min(len(failed), maxFailedServices)] {
		service := services.Live(name)
		for _, sibling := range services.Siblings[name] {
			if sibling.Spec.Labels[v1alpha1.LabelRole] == string(v1alpha1.RoleCanary) {
				service = sibling
			}
		}
		// Not every logging driver can be read back, so a service with no lines is still listed.
		if service != nil {
			logs = append(logs, Logs{Service: service.Spec.Name, Lines: lastLines(ctx, e, service)})
		}
	}
	return logs
}

func lastLines(ctx context.Context, e engine.Engine, service *observed.Service) (texts []string) {
	reader, canRead := e.(engine.LogReader)
	if !canRead {
		return nil
	}
	var lines []engine.LogLine
	run := service.LastRun().IDs()
	_ = reader.ReadLogs(ctx, service.ID, engine.LogOptions{Tail: failureLogLines}, func(line engine.LogLine) {
		if slices.Contains(run, line.TaskID) {
			lines = append(lines, line)
		}
	})
	slices.SortStableFunc(lines, func(a, b engine.LogLine) int { return a.Time.Compare(b.Time) })
	for _, line := range lines[max(len(lines)-failureLogLines, 0):] {
		texts = append(texts, line.Text)
	}
	return texts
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
