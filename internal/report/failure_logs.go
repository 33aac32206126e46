package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/store"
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
	return logsOf(ctx, e, services, failed)
}

// InTrouble reports whether TroubleLogs could find anything.
func InTrouble(status *v1alpha1.StackStatus) bool {
	target := store.Target(status)
	return status.Phase == v1alpha1.PhaseDegraded || target != nil && target.Cause != ""
}

// TroubleLogs is FailureLogs, and also reads the tasks that failed before their service was put
// back, and those of a service that makes the stack Degraded. The lines are redacted.
func TroubleLogs(ctx context.Context, e engine.Engine, services *snapshot.Index, status *v1alpha1.StackStatus) []Logs {
	ctx, cancel := context.WithTimeout(ctx, logsTimeout)
	defer cancel()
	failed := failedServices(status)
	logs := logsOf(ctx, e, services, failed)
	cause := store.FailedService(cmp.Or(store.Target(status), &v1alpha1.RevisionStatus{}).Cause)
	for _, name := range slices.Sorted(maps.Keys(status.Services)) {
		service, inTrouble := services.Live(name), name == cause || status.Services[name].Unhealthy != nil
		if service == nil || !inTrouble || slices.Contains(failed, name) || len(logs) == maxFailedServices {
			continue
		}
		crashed := service.Tasks.Where(func(t observed.Task) bool { return t.Status.State == swarm.TaskStateFailed })
		// The newest alone will not do: it may have been stopped before it started.
		if len(crashed) > 0 {
			logs = append(logs, Logs{service.Spec.Name, lastLines(ctx, e, service, crashed.LastRun())})
		}
	}
	values := redactorOf(services.Stack)
	for _, log := range logs {
		for i, line := range log.Lines {
			log.Lines[i] = values.hide(line)
		}
	}
	return logs
}

func logsOf(ctx context.Context, e engine.Engine, services *snapshot.Index, failed []string) (logs []Logs) {
	for _, name := range failed[:min(len(failed), maxFailedServices)] {
		service := services.Live(name)
		for _, sibling := range services.Siblings[name] {
			if sibling.Spec.Labels[v1alpha1.LabelRole] == string(v1alpha1.RoleCanary) {
				service = sibling
			}
		}
		// Not every logging driver can be read back, so a service with no lines is still listed.
		if service != nil {
			logs = append(logs, Logs{service.Spec.Name, lastLines(ctx, e, service, service.Tasks.LastRun())})
		}
	}
	return logs
}

func lastLines(ctx context.Context, e engine.Engine, service *observed.Service, tasks observed.Tasks) (texts []string) {
	reader, canRead := e.(engine.LogReader)
	if !canRead {
		return nil
	}
	var lines []engine.LogLine
	run := tasks.IDs()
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
