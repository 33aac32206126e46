package load

import (
	"context"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/placement"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Nodes returns the swarm's nodes, from the cache.
func (l *Loader) Nodes(ctx context.Context) (placement.Nodes, error) { return l.cache.Nodes(ctx) }

// Survey reads the whole swarm, which only the start of a rollout that needs a port or room asks for.
func (l *Loader) Survey(ctx context.Context, question placement.Question) (placement.Survey, error) {
	services, err := l.engine.Services(ctx, engine.Filter{})
	if err != nil {
		return placement.Survey{}, fmt.Errorf("cannot list all services: %w", err)
	}
	var tasks []swarm.Task
	if question == placement.AskRoom {
		if tasks, err = l.engine.Tasks(ctx, engine.Filter{}); err != nil {
			return placement.Survey{}, fmt.Errorf("cannot list all tasks: %w", err)
		}
	}
	return placement.NewSurvey(question, services, tasks), nil
}
