// Package engine is the interface to a swarm: the few calls that stackop needs,
// their types, and the kinds of error in errors.go. No call can touch a
// container or a volume. Package docker implements it for a real swarm.
package engine

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/swarm"
)

// OldestAPI is that of Engine 20.10, the oldest that stackop supports.
const OldestAPI = "1.41"

// Engine is a swarm, as one manager shows it. Reads may be stale. Every call
// but Events ends within a bounded time.
type Engine interface {
	Info(ctx context.Context) (Info, error)

	// Events calls handle, in order, for each swarm event until the stream or
	// ctx ends. It calls opened first, once no later event can be missed.
	Events(ctx context.Context, opened func(), handle func(Event)) error

	Configs(ctx context.Context, filter Filter) ([]swarm.Config, error)
	// Config finds a config by its whole ID or its whole name, never by a prefix.
	Config(ctx context.Context, idOrName string) (swarm.Config, error)
	CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (id string, err error)
	// LabelConfig replaces all labels of config, if it is still at config.Version.
	LabelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error
	RemoveConfig(ctx context.Context, id string) error

	Secrets(ctx context.Context, filter Filter) ([]swarm.Secret, error)
	CreateSecret(ctx context.Context, spec swarm.SecretSpec) (id string, err error)
	RemoveSecret(ctx context.Context, id string) error

	// Services returns specs as they are stored, with no defaults inserted.
	Services(ctx context.Context, filter Filter) ([]swarm.Service, error)
	// ServiceCounts lists every service of every stack in one call.
	ServiceCounts(ctx context.Context) ([]ServiceCount, error)
	// CreateService sends spec as it is. auth is an encoded registry credential, or empty.
	CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (id string, err error)
	// UpdateService keeps the stored credential when auth is empty, and always the fields that our types lack.
	UpdateService(ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string) error
	RemoveService(ctx context.Context, id string) error
	// ReachTasks returns nil once every node that has had a task of the service has answered.
	ReachTasks(ctx context.Context, id string) error
	// ServiceLogs returns up to the last n lines that a service's tasks printed.
	ServiceLogs(ctx context.Context, id string, n int) ([]string, error)

	// Tasks includes those of removed services, until they exit. A task's name starts with its service's.
	Tasks(ctx context.Context, filter Filter) ([]swarm.Task, error)
	Nodes(ctx context.Context) ([]swarm.Node, error)

	// Networks lists the swarm-scoped networks.
	Networks(ctx context.Context, filter Filter) ([]Network, error)
	// Network finds a swarm-scoped network by its whole ID or name. It also
	// knows the IDs by which a service refers to "host" and "bridge".
	Network(ctx context.Context, idOrName string) (Network, error)
	CreateNetwork(ctx context.Context, name string, options network.CreateOptions) (id string, err error)
	RemoveNetwork(ctx context.Context, id string) error

	// ResolveImage asks the image's registry. ErrRefused and ErrNotFound are
	// the registry's own answer; any other error means that it gave none.
	ResolveImage(ctx context.Context, reference, auth string) (Image, error)
}

// TaskCopier is an Engine whose services can have fields that our types lack.
type TaskCopier interface {
	// CreateServiceLike is CreateService, and copies those fields from the task template of the service with this ID.
	CreateServiceLike(ctx context.Context, id string, spec swarm.ServiceSpec, auth string) (string, error)
}

// Filter narrows a list. The zero value matches everything.
type Filter struct {
	// NamePrefixes matches a name that starts with any of them. Swarm answers it from an index.
	NamePrefixes []string
	// Labels matches an object that has all of them, each as "key" or "key=value". Swarm scans for it.
	Labels []string
	// IDs matches a config that has any of them. Swarm answers it from an index.
	IDs []string
	// DesiredState matches a task that has it. Swarm answers it from an index.
	DesiredState swarm.TaskState
}

// Info describes the engine at the other end.
type Info struct {
	Version    string // such as 28.5.2
	APIVersion string // the one negotiated, such as 1.41
	OS, Arch   string // as GOOS and GOARCH spell them
	NodeID     string
	InSwarm    bool
	Manager    bool
	// Time is the engine's own, or zero if it gave none.
	Time time.Time
}

// Event is a hint that an object changed.
type Event struct {
	Type     ObjectType
	Action   EventAction
	ID, Name string
}

// ObjectType is the sort of object that an Event is about.
type ObjectType string

// The types of object. Swarm sends no events for tasks.
const (
	TypeConfig  ObjectType = "config"
	TypeSecret  ObjectType = "secret"
	TypeService ObjectType = "service"
	TypeNetwork ObjectType = "network"
	TypeNode    ObjectType = "node"
)

// EventAction is what happened to an object.
type EventAction string

// The things that happen to objects.
const (
	Created EventAction = "create"
	Updated EventAction = "update"
	Removed EventAction = "remove"
)

// ServiceCount is the part of a service that shows whether its stack needs a pass.
type ServiceCount struct {
	ID, Name, Stack  string // Stack is its com.docker.stack.namespace
	Version          uint64
	Running, Desired uint64
	// InRollout is set for a canary, a check and a service that we have stopped.
	InRollout bool
}

// Network is a swarm-scoped network.
type Network struct {
	ID, Name string
	Labels   map[string]string
	// The settings are those that Swarm cannot change later. Driver, Options and IPAM
	// are empty until Swarm has allocated the network: for a moment, or for as long as its subnet is taken.
	Driver               string
	Attachable, Internal bool
	Options              map[string]string
	IPAM                 network.IPAM

	// Overlaps names a removed network that a node still has, and whose subnet this one has been given.
	// No Engine sets it: package load does, for a network that is about to be joined.
	Overlaps string
}

// Image is what a registry knows of a reference.
type Image struct {
	Digest    string // sha256:...
	Platforms []swarm.Platform
}
