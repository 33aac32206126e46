package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// SubmitAction stores an action, and returns its config's ID.
func (c Client) SubmitAction(
	ctx context.Context, request v1alpha1.ActionSpec, by store.Provenance,
) (id string, err error) {
	config := swarm.ConfigSpec{
		Annotations: swarm.Annotations{Labels: by.Labels(v1alpha1.KindAction, request.Stack)},
		Data:        manifest.EncodeAction(request),
	}
	for range attempts {
		config.Name = configName(request.Stack, string(request.Verb)+"-"+randomSuffix())
		id, err = c.createOnce(ctx, config)
		if !errors.Is(err, engine.ErrConflict) {
			break
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot store the request: %w", err)
	}
	return id, nil
}

// RevisionAfter returns the config ID of the revision whose rollout a Done action started or continued.
func (c Client) RevisionAfter(ctx context.Context, action store.Action) (id string, err error) {
	stack := action.Request.Stack
	if action.Request.Verb == v1alpha1.VerbRollback {
		revision, err := c.Engine.Config(ctx, store.RollbackName(stack, action.Index))
		return revision.ID, err
	}
	status, err := c.AwaitStatus(ctx, stack)
	if err != nil {
		return "", err
	}
	if status != nil {
		// An action takes effect on the newest valid revision that is older than itself.
		for _, revision := range slices.Backward(status.Revisions) {
			if revision.Index < action.Index && revision.Phase != v1alpha1.PhaseInvalid {
				return revision.ID, nil
			}
		}
	}
	return "", fmt.Errorf("the revision of %s has been removed, so there is none to wait for", stack)
}

// FindService returns the name that an action must use for a service. name may be that name, or the full one that
// `docker service ls` shows. A held service counts even if it has left the stack, so that it can be released.
func FindService(status *v1alpha1.StackStatus, stack, name string) (service string, found bool) {
	for _, candidate := range []string{name, strings.TrimPrefix(name, spec.FullName(stack, ""))} {
		if status.Services[candidate] != nil || slices.Contains(status.Held, candidate) {
			return candidate, true
		}
	}
	return "", false
}
