package engine

import (
	"context"
	"encoding/json"
	"net/url"

	"github.com/docker/docker/api/types/swarm"
)

// Services implements Engine.
func (d *Docker) Services(ctx context.Context, filter Filter) ([]swarm.Service, error) {
	return ask(ctx, d, "Services", callTimeout, func(ctx context.Context) ([]swarm.Service, error) {
		return d.api.ServiceList(ctx, swarm.ServiceListOptions{Filters: filter.args()})
	})
}

// countedService is the part of a listed service that ServiceCounts decodes.
type countedService struct {
	ID      string
	Version swarm.Version
	Spec    struct {
		Labels struct {
			Stack string `json:"com.docker.stack.namespace"`
		}
	}
	ServiceStatus swarm.ServiceStatus
}

// ServiceCounts implements Engine. It holds one service's JSON in memory at a time.
func (d *Docker) ServiceCounts(ctx context.Context) ([]ServiceCount, error) {
	return ask(ctx, d, "ServiceCounts", callTimeout, func(ctx context.Context) ([]ServiceCount, error) {
		body, err := d.direct.get(ctx, "services", url.Values{
			"status":  {"true"},
			"filters": {`{"label":{"com.docker.stack.namespace":true}}`},
		})
		if err != nil {
			return nil, err
		}
		defer finish(body)
		return decodeCounts(json.NewDecoder(body))
	})
}

func decodeCounts(list *json.Decoder) ([]ServiceCount, error) {
	if _, err := list.Token(); err != nil {
		return nil, err
	}
	var counts []ServiceCount
	for list.More() {
		var service countedService
		if err := list.Decode(&service); err != nil {
			return nil, err
		}
		counts = append(counts, ServiceCount{
			ID:      service.ID,
			Stack:   service.Spec.Labels.Stack,
			Version: service.Version.Index,
			Running: service.ServiceStatus.RunningTasks,
			Desired: service.ServiceStatus.DesiredTasks,
		})
	}
	// Only the closing bracket tells a whole list from one that was cut short.
	if _, err := list.Token(); err != nil {
		return nil, err
	}
	return counts, nil
}

// CreateService implements Engine.
func (d *Docker) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	return ask(ctx, d, "CreateService", callTimeout, func(ctx context.Context) (string, error) {
		return d.sendSpec(ctx, "services/create", nil, spec, auth)
	})
}

// UpdateService implements Engine.
func (d *Docker) UpdateService(ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string) error {
	return tell(ctx, d, "UpdateService", func(ctx context.Context) error {
		_, err := d.sendSpec(ctx, "services/"+id+"/update", url.Values{"version": {version.String()}}, spec, auth)
		return err
	})
}

// sendSpec goes around the client, which would turn docker.io/library/nginx
// into nginx:latest. To Swarm that is another spec, so every task would restart.
func (d *Docker) sendSpec(ctx context.Context, route string, query url.Values, spec swarm.ServiceSpec, auth string) (id string, err error) {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return "", &failure{kind: ErrRefused, text: err.Error(), cause: err}
	}
	body, err := d.direct.post(ctx, route, query, encoded, auth)
	if err != nil {
		return "", err
	}
	defer finish(body)
	var answer struct{ ID string }
	err = json.NewDecoder(body).Decode(&answer)
	return answer.ID, err
}

// RemoveService implements Engine.
func (d *Docker) RemoveService(ctx context.Context, id string) error {
	return tell(ctx, d, "RemoveService", func(ctx context.Context) error {
		return d.api.ServiceRemove(ctx, id)
	})
}

// Tasks implements Engine.
func (d *Docker) Tasks(ctx context.Context, filter Filter) ([]swarm.Task, error) {
	return ask(ctx, d, "Tasks", callTimeout, func(ctx context.Context) ([]swarm.Task, error) {
		return d.api.TaskList(ctx, swarm.TaskListOptions{Filters: filter.args()})
	})
}

// Nodes implements Engine.
func (d *Docker) Nodes(ctx context.Context) ([]swarm.Node, error) {
	return ask(ctx, d, "Nodes", callTimeout, func(ctx context.Context) ([]swarm.Node, error) {
		return d.api.NodeList(ctx, swarm.NodeListOptions{})
	})
}
