package report

import (
	"context"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
)

// Versions is the document of `version`.
type Versions struct {
	Client   string `json:"client"`
	Platform string `json:"platform"`
	// Controllers is nil if the swarm was not asked, or did not answer. Unreachable then says why.
	Controllers []Controller `json:"controllers,omitzero"`
	Unreachable string       `json:"unreachable,omitempty"`
}

// Controller is one replica.
type Controller struct {
	ID      string `json:"id"`
	Node    string `json:"node"`
	Version string `json:"version"`
}

// Controllers lists the replicas for Versions. Without an error, the list is not nil.
func Controllers(ctx context.Context, e engine.Engine) ([]Controller, error) {
	replicas, err := lease.Controllers(ctx, e)
	if err != nil {
		return nil, err
	}
	controllers := []Controller{}
	for _, replica := range replicas {
		controllers = append(controllers, Controller{ID: replica.ID, Node: replica.Node, Version: replica.Version})
	}
	return controllers, nil
}
