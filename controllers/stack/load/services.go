package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// readServices also finds a service of someone else's that has one of our names.
func (l *Loader) readServices(ctx context.Context, s *snapshot.Stack) ([]swarm.Service, error) {
	list, err := listServices(ctx, l.engine, l.cache, s.Name)
	if err != nil {
		return nil, err
	}
	if err := l.readNetworksOf(ctx, s, list.services); err != nil {
		return nil, err
	}
	list.addTo(s, func(id string) string {
		network, _ := l.cache.NetworkByID(id)
		return cmp.Or(network.Name, id)
	})
	for _, service := range list.services {
		l.readLastLogLine(ctx, s.Services[service.Spec.Name])
	}
	return list.services, nil
}

// Services reads only a stack's services and their tasks, for a command that shows them. Networks stay IDs.
func Services(ctx context.Context, e engine.Engine, stack string) (*snapshot.Index, error) {
	list, err := listServices(ctx, e, cache.New(e, clock.RealClock{}, logr.Discard()), stack)
	s := &snapshot.Stack{Name: stack, Services: map[string]*observed.Service{}}
	list.addTo(s, func(id string) string { return id })
	return snapshot.NewIndex(s), err
}

// ServicesOfEach is Services for several stacks, at the cost in calls of one. c only keeps the nodes.
func ServicesOfEach(
	ctx context.Context, e engine.Engine, c *cache.Cache, stacks []string,
) (map[string]*snapshot.Index, error) {
	list, err := listServices(ctx, e, c, stacks...)
	if err != nil {
		return nil, err
	}
	all := &snapshot.Stack{Services: map[string]*observed.Service{}}
	list.addTo(all, func(id string) string { return id })
	each := make(map[string]*snapshot.Index, len(stacks))
	for _, stack := range stacks {
		own, prefix := map[string]*observed.Service{}, spec.FullName(stack, "")
		for name, service := range all.Services {
			if strings.HasPrefix(name, prefix) {
				own[name] = service
			}
		}
		each[stack] = snapshot.NewIndex(&snapshot.Stack{Name: stack, Services: own})
	}
	return each, nil
}

type serviceList struct {
	services []swarm.Service
	tasks    []swarm.Task
	nodes    map[string]observed.Node
}

// listServices lists by name prefix, which Swarm answers from an index, so the cost does not grow with other stacks.
func listServices(
	ctx context.Context, e engine.Engine, c *cache.Cache, stacks ...string,
) (list serviceList, err error) {
	var filter engine.Filter
	for _, stack := range stacks {
		filter.NamePrefixes = append(filter.NamePrefixes, spec.FullName(stack, ""))
	}
	if list.services, err = e.Services(ctx, filter); err != nil {
		return serviceList{}, fmt.Errorf("cannot list the services of %s: %w", text.List(stacks), err)
	}
	if list.tasks, err = e.Tasks(ctx, filter); err != nil {
		return serviceList{}, fmt.Errorf("cannot list the tasks of %s: %w", text.List(stacks), err)
	}
	list.nodes, err = c.NodesOf(ctx, list.tasks)
	return list, err
}

func (list serviceList) addTo(s *snapshot.Stack, networkName func(id string) string) {
	services, tasks, nodes := list.services, list.tasks, list.nodes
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
