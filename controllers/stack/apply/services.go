package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
)

// takeSteps writes the services. One that fails holds up none of the others.
func (r *run) takeSteps(ctx context.Context) error {
	if len(r.plan.Steps) == 0 {
		return nil
	}
	r.report.Moved = true
	if err := each(ctx, r, r.plan.Steps, r.insist); !errors.Is(err, errReplan) {
		return err
	}
	return nil
}

// rebases is how often one run reads a service again before it leaves it to the next.
const rebases = 4

// insist takes a step, and after a conflict takes it again from a fresh read of that one service.
func (r *run) insist(ctx context.Context, step plan.Step) error {
	err := r.take(ctx, step)
	for i := 0; i < rebases && errors.Is(err, errConflict) && step.Rebasable(); i++ {
		rebased, wanted := r.rebase(ctx, step)
		if !wanted {
			break
		}
		err = r.take(ctx, rebased)
	}
	return err
}

// rebase reads the Status after the service. If it is still ours, then nobody
// had completed the write when that version was read, and the version fences it as before.
func (r *run) rebase(ctx context.Context, step plan.Step) (plan.Step, bool) {
	services, err := r.engine.Services(ctx, engine.Filter{NamePrefixes: []string{step.Name}})
	i := slices.IndexFunc(services, func(s swarm.Service) bool { return s.ID == step.ID })
	if err != nil || i < 0 {
		return plan.Step{}, false
	}
	status, err := r.engine.Config(ctx, store.StatusName(r.snap.Name))
	if err != nil || status.Spec.Labels[v1alpha1.LabelState] != r.state {
		return plan.Step{}, false
	}
	return step.Rebase(services[i])
}

func (r *run) take(ctx context.Context, step plan.Step) error {
	if r.lapsed() {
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
	if step.Verb == plan.Create && errors.Is(err, engine.ErrConflict) {
		err = r.blameTwin(ctx, step.Name, err)
	}
	if errors.Is(err, engine.ErrNotFound) {
		r.refreshReferences(ctx, step)
	}
	if err == nil {
		r.log.Info("wrote a service", "verb", step.Verb, "service", step.Name, "for", step.Purpose)
	}
	return r.settle(plan.Ref{Kind: plan.Service, Name: step.Name}, plan.Outcome{Purpose: step.Purpose, Credential: step.Credential}, err)
}

// blameTwin turns a conflict into a refusal if the name is taken in another
// case. Swarm's names ignore case and its filters do not, so no snapshot shows that service.
func (r *run) blameTwin(ctx context.Context, name string, conflict error) error {
	services, _ := r.engine.Services(ctx, engine.Filter{NamePrefixes: []string{strings.ToLower(name[:1]), strings.ToUpper(name[:1])}})
	for _, other := range services {
		if other.Spec.Name != name && strings.EqualFold(other.Spec.Name, name) {
			return engine.NewError(engine.ErrRefused, "service "+other.Spec.Name+" has its name, as Swarm ignores case")
		}
	}
	return conflict
}

// refreshReferences has all that a step refers to read again: one of them has gone, and its event with it.
func (r *run) refreshReferences(ctx context.Context, step plan.Step) {
	for _, network := range spec.Networks(step.Spec) {
		if err := r.cache.FetchNetwork(ctx, network.Target); err != nil {
			r.log.V(1).Info("a network could not be read again", "reason", err.Error())
		}
	}
	if container := step.Spec.TaskTemplate.ContainerSpec; container != nil {
		for _, config := range container.Configs {
			r.cache.ConfigRemoved(config.ConfigID)
		}
	}
}
