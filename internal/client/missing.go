package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// missingServices lists the services of the revision in force that someone has removed, and that are not back up.
// A one-shot that has run is not missed: creating it would run it again.
func (c Client) missingServices(ctx context.Context, want *spec.Stack, status *v1alpha1.StackStatus) ([]string, error) {
	ofStack := engine.Filter{NamePrefixes: []string{spec.FullName(want.Name, "")}}
	services, err := c.Engine.Services(ctx, ofStack)
	if err != nil {
		return nil, fmt.Errorf("cannot list the services of %s: %w", want.Name, err)
	}
	live := make(map[string]swarm.Service, len(services))
	for _, service := range services {
		live[service.Spec.Name] = service
	}
	// The controllers commit a create before they make it, so a status read now knows of each one listed above.
	if newer, err := c.Status(ctx, want.Name); err != nil {
		return nil, err
	} else if newer != nil {
		status = newer
	}

	var missing []string
	for i := range want.Services {
		service := &want.Services[i]
		var known v1alpha1.ServiceStatus
		if status != nil && status.Services[service.Name] != nil {
			known = *status.Services[service.Name]
		}
		found, exists := live[service.Spec.Name]
		switch {
		case known.Run != nil || known.Skipped != "" || (service.DeclaredOneShot() && !service.Cron()):
		case !exists:
			missing = append(missing, service.Name)
		case store.CreatedAgain(known):
			if starting, err := c.isStarting(ctx, found); err != nil {
				return nil, err
			} else if starting {
				missing = append(missing, service.Name)
			}
		}
	}
	return missing, nil
}

// isStarting reports whether a service lacks some of its running tasks.
func (c Client) isStarting(ctx context.Context, service swarm.Service) (bool, error) {
	tasks, err := c.Engine.Tasks(ctx, engine.Filter{NamePrefixes: []string{service.Spec.Name + "."}})
	if err != nil {
		return false, fmt.Errorf("cannot list the tasks of %s: %w", service.Spec.Name, err)
	}
	wanted := slices.DeleteFunc(tasks, func(task swarm.Task) bool {
		return task.ServiceID != service.ID || task.DesiredState != swarm.TaskStateRunning
	})
	least := spec.Replicas(service.Spec)
	if spec.IsGlobal(service.Spec) {
		least = 1
	}
	notRunning := func(task swarm.Task) bool { return task.Status.State != swarm.TaskStateRunning }
	return len(wanted) < least || slices.ContainsFunc(wanted, notRunning), nil
}
