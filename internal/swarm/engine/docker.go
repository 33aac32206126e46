package engine

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"
)

const (
	// callTimeout outlasts the 20 s after which a manager gives up on its
	// leader, so that the engine's own explanation gets through.
	callTimeout     = 25 * time.Second
	registryTimeout = 10 * time.Second
	logsTimeout     = 5 * time.Second

	idleConnections = 32
	idleTimeout     = 30 * time.Second
)

// Docker is the Engine of a real swarm. It is safe for concurrent use.
type Docker struct {
	api     client.APIClient
	direct  *direct
	observe func(call string, took time.Duration, err error)
}

var _ Engine = (*Docker)(nil)

// New returns the Engine behind api. Unless observe is nil, it is told of each
// finished call but Events, by the name of the method.
func New(api client.APIClient, observe func(call string, took time.Duration, err error)) *Docker {
	if observe == nil {
		observe = func(string, time.Duration, error) {}
	}
	return &Docker{api: api, direct: newDirect(api), observe: observe}
}

// FromEnv returns the Engine that DOCKER_HOST names, or the local one. It does not connect yet.
func FromEnv(observe func(call string, took time.Duration, err error)) (*Docker, error) {
	api, err := client.NewClientWithOpts(
		client.WithHTTPClient(&http.Client{Transport: newTransport(), CheckRedirect: client.CheckRedirect}),
		client.WithHost(hostFromEnv()),
		tlsFromEnv,
		client.WithVersionFromEnv(),
		client.WithAPIVersionNegotiation(),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the Docker client: %w", err)
	}
	return New(api, observe), nil
}

// Close drops the idle connections.
func (d *Docker) Close() error {
	d.direct.http.CloseIdleConnections()
	return d.api.Close()
}

// Info implements Engine.
func (d *Docker) Info(ctx context.Context) (Info, error) {
	return ask(ctx, d, "Info", callTimeout, func(ctx context.Context) (Info, error) {
		version, err := d.api.ServerVersion(ctx)
		if err != nil {
			return Info{}, err
		}
		system, err := d.api.Info(ctx)
		if err != nil {
			return Info{}, err
		}
		return Info{
			Version:    version.Version,
			APIVersion: d.api.ClientVersion(),
			OS:         version.Os,
			Arch:       version.Arch,
			NodeID:     system.Swarm.NodeID,
			InSwarm:    system.Swarm.LocalNodeState != swarm.LocalNodeStateInactive,
			Manager:    system.Swarm.ControlAvailable,
		}, nil
	})
}

// ask makes one call: it bounds it, sorts its error and reports it to the observer.
func ask[T any](ctx context.Context, d *Docker, name string, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	result, err := call(ctx)
	err = classify(err)
	d.observe(name, time.Since(began), err)
	return result, err
}

// tell is ask for a call with no result.
func tell(ctx context.Context, d *Docker, name string, call func(context.Context) error) error {
	_, err := ask(ctx, d, name, callTimeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, call(ctx)
	})
	return err
}

func (f Filter) args() filters.Args {
	args := filters.NewArgs()
	for _, prefix := range f.NamePrefixes {
		args.Add("name", prefix)
	}
	for _, label := range f.Labels {
		args.Add("label", label)
	}
	return args
}
