//go:build !race

package sim_test

// This file has the sabotages that show a controller something other than the swarm.

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// misread passes what is read through whichever of its functions are set.
type misread struct {
	engine.Engine
	config  func(*swarm.Config)
	service func(*swarm.Service)
	task    func(*swarm.Task)
}

func edited[T any](items []T, edit func(*T)) []T {
	if edit != nil {
		for i := range items {
			edit(&items[i])
		}
	}
	return items
}

func (e misread) Config(ctx context.Context, idOrName string) (swarm.Config, error) {
	config, err := e.Engine.Config(ctx, idOrName)
	if err == nil && e.config != nil {
		e.config(&config)
	}
	return config, err
}

func (e misread) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	configs, err := e.Engine.Configs(ctx, filter)
	return edited(configs, e.config), err
}

func (e misread) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	services, err := e.Engine.Services(ctx, filter)
	return edited(services, e.service), err
}

func (e misread) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	tasks, err := e.Engine.Tasks(ctx, filter)
	return edited(tasks, e.task), err
}

func misreadStatus(e engine.Engine, edit func(*v1alpha1.StackStatus)) engine.Engine {
	return misread{Engine: e, config: func(config *swarm.Config) {
		isStatus := config.Spec.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindStatus)
		if state := store.StatusOf(*config).State; isStatus && state != nil {
			edit(state)
			config.Spec.Labels = withState(config.Spec.Labels, state)
		}
	}}
}

func withState[T v1alpha1.StackStatus | sourceapi.SourceStatus](labels map[string]string, state *T) map[string]string {
	encoded, err := json.Marshal(state)
	if err != nil {
		panic(err)
	}
	labels = maps.Clone(labels)
	labels[v1alpha1.LabelState] = string(encoded)
	return labels
}

// editContainer copies the container's spec first, because the model shares it.
func editContainer(template *swarm.TaskSpec, edit func(*swarm.ContainerSpec)) {
	container := *template.ContainerSpec
	container.Env = slices.Clone(container.Env)
	edit(&container)
	template.ContainerSpec = &container
}

func dropEnv(template *swarm.TaskSpec, variable string) {
	editContainer(template, func(c *swarm.ContainerSpec) {
		c.Env = slices.DeleteFunc(c.Env, func(other string) bool { return other == variable })
	})
}

func isCanary(spec *swarm.ServiceSpec) bool { return strings.HasSuffix(spec.Name, "-canary") }

func isSiblingTask(t *swarm.Task) bool {
	return t.Spec.ContainerSpec.Labels[v1alpha1.LabelSiblingOf] != ""
}

func isMigration(template *swarm.TaskSpec) bool {
	return strings.Contains(template.ContainerSpec.Image, "/migrate:")
}

func hideTasksOfStopped(e engine.Engine) engine.Engine {
	return misread{Engine: e, task: func(t *swarm.Task) {
		if t.DesiredState == swarm.TaskStateShutdown && t.Status.State == swarm.TaskStateRunning {
			t.Status.State = swarm.TaskStateShutdown
		}
	}}
}

func forgetHolds(e engine.Engine) engine.Engine {
	return misreadStatus(e, func(status *v1alpha1.StackStatus) { status.Held = nil })
}

func approveCanaries(e engine.Engine) engine.Engine {
	return misreadStatus(e, func(status *v1alpha1.StackStatus) {
		for _, service := range status.Services {
			if service.Change != nil && service.Change.Trial != nil {
				service.Change.Trial.Approved = true
			}
		}
	})
}

func approveBakes(e engine.Engine) engine.Engine {
	return misreadStatus(e, func(status *v1alpha1.StackStatus) {
		if web := status.Services["web"]; web != nil && web.Bake != nil {
			web.Bake.Trial.Approved = true
		}
	})
}

func skipRouting(e engine.Engine) engine.Engine {
	return misreadStatus(e, func(status *v1alpha1.StackStatus) {
		if web := status.Services["web"]; web != nil && web.Change != nil && web.Change.Trial != nil {
			web.Change.Trial.Routed = min(web.Change.Trial.Routed, 1) // The stack's clock starts at 1.
		}
	})
}

func retryUnasked(e engine.Engine) engine.Engine {
	return misreadStatus(e, func(status *v1alpha1.StackStatus) {
		if target := store.Target(status); target != nil && target.Phase == v1alpha1.PhaseFailed {
			target.Phase, target.Cause = v1alpha1.PhaseProgressing, ""
			status.Rollout = &v1alpha1.RolloutStatus{Revision: target.Number, Retry: true}
		}
	})
}

func forgetLeavingProxy(status *v1alpha1.StackStatus) {
	for _, service := range status.Services {
		service.LeftProxy = min(service.LeftProxy, 1) // The stack's clock starts at 1.
	}
}

func skipProxyDelay(e engine.Engine) engine.Engine { return misreadStatus(e, forgetLeavingProxy) }

func skipProxyDelayOnFailure(e engine.Engine) engine.Engine {
	return misreadStatus(e, func(status *v1alpha1.StackStatus) {
		if status.Rollout != nil && status.Rollout.Failure != "" {
			forgetLeavingProxy(status)
		}
	})
}

func damageManifests(e engine.Engine) engine.Engine {
	return misread{Engine: e, config: func(config *swarm.Config) {
		config.Spec.Data = bytes.Replace(config.Spec.Data, []byte("historyLimit"), []byte("history"), 1)
	}}
}

func hideActions(e engine.Engine) engine.Engine {
	return misread{Engine: e, config: func(config *swarm.Config) {
		if store.Classify(*config).Kind == v1alpha1.KindAction {
			config.Spec.Data = []byte("someone else's")
		}
	}}
}

// ownByPrefix takes every service that a list by a stack's prefix finds for that stack's.
func ownByPrefix(e engine.Engine) engine.Engine { return byPrefix{e} }

type byPrefix struct{ engine.Engine }

func (e byPrefix) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	services, err := e.Engine.Services(ctx, filter)
	if len(filter.NamePrefixes) != 1 || !strings.HasSuffix(filter.NamePrefixes[0], "_") {
		return services, err
	}
	return edited(services, func(s *swarm.Service) {
		s.Spec.Labels[v1alpha1.LabelNamespace] = strings.TrimSuffix(filter.NamePrefixes[0], "_")
	}), err
}

func hideHandEdits(e engine.Engine) engine.Engine {
	const handEdit = "HOTFIX=1"
	return misread{
		Engine:  e,
		service: func(s *swarm.Service) { dropEnv(&s.Spec.TaskTemplate, handEdit) },
		task:    func(t *swarm.Task) { dropEnv(&t.Spec, handEdit) },
	}
}

func inventDrift(e engine.Engine) engine.Engine {
	drift := func(c *swarm.ContainerSpec) { c.Env = append(c.Env, "INVENTED=1") }
	return misread{
		Engine:  e,
		service: func(s *swarm.Service) { editContainer(&s.Spec.TaskTemplate, drift) },
		task:    func(t *swarm.Task) { editContainer(&t.Spec, drift) },
	}
}

func failCanaries(e engine.Engine) engine.Engine {
	return misread{Engine: e, task: func(t *swarm.Task) {
		if isSiblingTask(t) && t.Status.State == swarm.TaskStateRunning {
			t.Status.State = swarm.TaskStateFailed
		}
	}}
}

// blameTasksForNodes shows a canary that Swarm has given up, as it does on a lost node, as one that failed by itself.
func blameTasksForNodes(e engine.Engine) engine.Engine {
	return misread{Engine: e, task: func(t *swarm.Task) {
		if isSiblingTask(t) && t.DesiredState == swarm.TaskStateShutdown {
			t.Status.State, t.NodeID = swarm.TaskStateFailed, ""
		}
	}}
}

func passChecksEarly(e engine.Engine) engine.Engine {
	return misread{Engine: e, task: func(t *swarm.Task) {
		if slices.Contains(t.Spec.ContainerSpec.Command, "check") && t.Status.State == swarm.TaskStateStarting {
			t.Status.State = swarm.TaskStateRunning
			t.Status.ContainerStatus = &swarm.ContainerStatus{ContainerID: t.ID, PID: 1}
		}
	}}
}

func finishOneShotsEarly(e engine.Engine) engine.Engine {
	return misread{Engine: e, task: func(t *swarm.Task) {
		if isMigration(&t.Spec) {
			t.Status.State = swarm.TaskStateComplete
		}
	}}
}

func hideStoppingTasks(e engine.Engine) engine.Engine {
	return misread{Engine: e, task: func(t *swarm.Task) {
		if t.DesiredState == swarm.TaskStateRemove && !isSiblingTask(t) {
			t.Status.State = swarm.TaskStateShutdown
		}
	}}
}
