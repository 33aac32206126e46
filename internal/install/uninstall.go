package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// Left is what Uninstall did not touch. A later install carries on from it. Each list is sorted.
type Left struct {
	// WasInstalled is false if there were no controllers to remove.
	WasInstalled bool
	// Stacks are those that stackop knew. Their services run on.
	Stacks []string
	// Siblings are canary and check services, which no controller will now promote or remove.
	Siblings []string
	// Controllers are services that still run controllers, because a stack file made them.
	Controllers []string
	// Configs and Secrets are stackop's own: revisions, records, status, the salt, the key.
	Configs, Secrets []string
	// Content are the configs and secrets that the stacks' services mount.
	Content []string
}

// Uninstall removes the page and the controllers, and waits until those have exited. It
// touches no workload. Of the options it uses Timeout and Report.
func Uninstall(ctx context.Context, e Engine, options Options) (Left, error) {
	in, err := connect(ctx, e, options)
	if err != nil {
		return Left{}, err
	}
	service, err := controllerService.find(ctx, in.engine)
	if err != nil {
		return Left{}, err
	}
	if err := in.removeUI(ctx); err != nil {
		return Left{}, err
	}
	if err := in.remove(ctx, service); err != nil {
		return Left{}, err
	}
	if err := in.poll(ctx, func() (string, error) { return in.stillRunning(ctx) }); err != nil {
		return Left{}, err
	}

	left := Left{WasInstalled: service != nil}
	if err := in.listLeftovers(ctx, &left); err != nil {
		return left, err
	}
	lists := [][]string{left.Stacks, left.Siblings, left.Controllers, left.Configs, left.Secrets, left.Content}
	for _, list := range lists {
		slices.Sort(list)
	}
	return left, nil
}

// stillRunning does not count tasks on nodes that are down, which would never report their exit.
func (in *installer) stillRunning(ctx context.Context) (string, error) {
	tasks, err := controllerService.tasks(ctx, in.engine)
	if err != nil {
		return "", err
	}
	nodes, err := in.engine.Nodes(ctx)
	if err != nil {
		return "", err
	}
	for _, node := range nodes {
		if node.Status.State == swarm.NodeStateReady && slices.ContainsFunc(tasks, func(task swarm.Task) bool {
			return task.NodeID == node.ID &&
				(task.Status.State == swarm.TaskStateRunning || task.Status.State == swarm.TaskStateStarting)
		}) {
			return fmt.Sprintf("the controller on %s has not exited", node.Description.Hostname), nil
		}
	}
	return "", nil
}

// listLeftovers also removes the heartbeats of replicas that were killed, so that clients know at
// once that none is left.
func (in *installer) listLeftovers(ctx context.Context, left *Left) error {
	services, err := in.engine.Services(ctx, engine.Filter{Labels: []string{v1alpha1.LabelRole}})
	if err != nil {
		return err
	}
	for _, service := range services {
		if service.Spec.Labels[v1alpha1.LabelRole] == string(v1alpha1.RoleController) {
			left.Controllers = append(left.Controllers, service.Spec.Name)
		} else {
			left.Siblings = append(left.Siblings, service.Spec.Name)
		}
	}

	ours := engine.Filter{Labels: []string{v1alpha1.LabelKind}}
	configs, err := in.engine.Configs(ctx, ours)
	if err != nil {
		return err
	}
	for _, config := range configs {
		kind := v1alpha1.Kind(config.Spec.Labels[v1alpha1.LabelKind])
		if kind == v1alpha1.KindStatus {
			left.Stacks = append(left.Stacks, config.Spec.Labels[v1alpha1.LabelStack])
		}
		if kind != v1alpha1.KindController || len(left.Controllers) > 0 {
			left.add(&left.Configs, config.Spec.Annotations)
		} else if err := in.engine.RemoveConfig(ctx, config.ID); err != nil && !errors.Is(err, engine.ErrNotFound) {
			return err
		}
	}

	secrets, err := in.engine.Secrets(ctx, ours)
	for _, secret := range secrets {
		left.add(&left.Secrets, secret.Spec.Annotations)
	}
	return err
}

func (l *Left) add(own *[]string, object swarm.Annotations) {
	if object.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindContent) {
		own = &l.Content
	}
	*own = append(*own, object.Name)
}
