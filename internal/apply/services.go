package apply

import (
	"context"
	"errors"

	"github.com/stackop/stackop/internal/engine"
	"github.com/stackop/stackop/internal/plan"
	"github.com/stackop/stackop/internal/spec"
)

// takeSteps writes the services. One that fails holds up none of the others.
func (r *run) takeSteps(ctx context.Context) error {
	if len(r.plan.Steps) == 0 {
		return nil
	}
	r.report.Moved = true
	if err := each(ctx, r, r.plan.Steps, r.take); !errors.Is(err, errReplan) {
		return err
	}
	return nil
}

func (r *run) take(ctx context.Context, step plan.Step) error {
	// No version fences a create, so this is asked as late as it can be.
	if term := r.members.Term(); term == "" || term != r.term {
		return ErrNoHeartbeat
	}
	auth := ""
	if step.Credential != "" {
		auth = r.auth(step.Spec.TaskTemplate.ContainerSpec.Image)
	}
	var err error
	switch step.Verb {
	case plan.Create:
		_, err = r.engine.CreateService(ctx, step.Spec, auth)
	case plan.Update:
		err = r.engine.UpdateService(ctx, step.ID, step.Version, step.Spec, auth)
	case plan.Remove:
		if err = r.engine.RemoveService(ctx, step.ID); errors.Is(err, engine.ErrNotFound) {
			err = nil
		}
	}
	if errors.Is(err, engine.ErrNotFound) {
		r.doubtMirror(ctx, step)
	}
	if err == nil {
		r.log.Info("wrote a service", "verb", step.Verb, "service", step.Name, "for", step.Purpose)
	}
	return r.settle(plan.Ref{Kind: plan.Service, Name: step.Name}, plan.Outcome{Purpose: step.Purpose, Credential: step.Credential}, err)
}

// doubtMirror has all that a step refers to read again: one of them has gone, and its event with it.
func (r *run) doubtMirror(ctx context.Context, step plan.Step) {
	for _, network := range spec.Networks(step.Spec) {
		if err := r.mirror.FetchNetwork(ctx, network.Target); err != nil {
			r.log.V(1).Info("a network could not be read again", "reason", err.Error())
		}
	}
	if container := step.Spec.TaskTemplate.ContainerSpec; container != nil {
		for _, config := range container.Configs {
			r.mirror.ConfigRemoved(config.ConfigID)
		}
	}
}
