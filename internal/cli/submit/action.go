package submit

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Action stores a request, and returns its config's ID.
func Action(ctx context.Context, e engine.Engine, request v1alpha1.ActionSpec) (id string, err error) {
	config := swarm.ConfigSpec{
		Annotations: swarm.Annotations{Labels: labels(v1alpha1.KindAction, request.Stack)},
		Data:        manifest.EncodeAction(request),
	}
	for range attempts {
		config.Name = nameOf(request.Stack, string(request.Verb)+"-"+randomSuffix())
		if id, err = create(ctx, e, config); !errors.Is(err, engine.ErrConflict) {
			break
		}
	}
	if err != nil {
		return "", fmt.Errorf("store the request: %w", err)
	}
	return id, nil
}
