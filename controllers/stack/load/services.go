package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// readServices lists by name prefix, which Swarm answers from an index, so the
// cost does not grow with other stacks. It also finds a service of someone else's that has
// one of our names.
func (l *Loader) readServices(ctx context.Context, s *snapshot.Stack) ([]swarm.Service, error) {
	filter := engine.Filter{NamePrefixes: []string{spec.FullName(s.Name, "")}}
	services, err := l.engine.Services(ctx, filter)
	if err != nil {
		return nil, fmt.Errorf("listing the services of %s: %w", s.Name, err)
	}
	tasks, err := l.engine.Tasks(ctx, filter)
	if err != nil {
		return nil, fmt.Errorf("listing the tasks of %s: %w", s.Name, err)
	}
	nodes, err := l.cache.NodesOf(ctx, tasks)
	if err != nil {
		return nil, err
	}
	if err := l.readNetworksOf(ctx, s, services); err != nil {
		return nil, err
	}
	networkName := func(id string) string {
		network, _ := l.cache.NetworkByID(id)
		return cmp.Or(network.Name, id)
	}

	byID := make(map[string]*observed.Service, len(services))
	for _, service := range services {
		service.Spec = spec.Named(service.Spec, networkName)
		if service.PreviousSpec != nil {
			service.PreviousSpec = new(spec.Named(*service.PreviousSpec, networkName))
		}
		byID[service.ID] = &observed.Service{Service: service}
		s.Services[service.Spec.Name] = byID[service.ID]
	}
	slices.SortFunc(tasks, func(a, b swarm.Task) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	for _, raw := range tasks {
		raw.Spec = spec.NamedTask(raw.Spec, networkName)
		task := observed.Task{Task: raw, Node: nodeOf(raw, nodes)}
		if service := byID[task.ServiceID]; service != nil {
			service.Tasks = append(service.Tasks, task)
		} else if container := task.Spec.ContainerSpec; !task.Ended() && container != nil &&
			container.Labels[v1alpha1.LabelNamespace] == s.Name {
			s.Leftovers = append(s.Leftovers, task)
		}
	}
	for _, service := range services {
		l.readLastLogLine(ctx, byID[service.ID])
	}
	return services, nil
}

// readNetworksOf learns the name of every network that the services join. One
// left unnamed would look like drift, so a failure here fails the read.
func (l *Loader) readNetworksOf(ctx context.Context, s *snapshot.Stack, services []swarm.Service) error {
	var ids []string
	for _, service := range services {
		spec.Named(service.Spec, func(id string) string {
			ids = append(ids, id)
			return id
		})
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if _, known := l.cache.NetworkByID(id); !known {
			if err := l.cache.FetchNetwork(ctx, id); err != nil {
				return err
			}
		}
		network, known := l.cache.NetworkByID(id)
		if !known {
			return fmt.Errorf("network %s is in use but cannot be read: %w", id, engine.ErrConflict)
		}
		s.Networks[network.Name] = network
	}
	return nil
}

// readLastLogLine is best effort: without it, a message gives only the check's exit code.
func (l *Loader) readLastLogLine(ctx context.Context, service *observed.Service) {
	if service.Spec.Labels[v1alpha1.LabelRole] != string(v1alpha1.RoleCheck) ||
		!slices.ContainsFunc(service.Tasks, func(task observed.Task) bool {
			container := task.Status.ContainerStatus
			return task.Status.State == swarm.TaskStateFailed && task.Node.State == observed.NodeReady &&
				container != nil && container.ContainerID != ""
		}) {
		return
	}
	if lines, err := l.engine.ServiceLogs(ctx, service.ID, 1); err == nil && len(lines) > 0 {
		service.LastLogLine = lines[len(lines)-1]
	}
}

// nodeOf takes a node that is not listed for one that has left the swarm.
func nodeOf(task swarm.Task, nodes map[string]observed.Node) observed.Node {
	node, known := nodes[task.NodeID]
	if !known && task.NodeID != "" {
		return observed.Node{Name: task.NodeID, State: observed.NodeDown}
	}
	return node
}
