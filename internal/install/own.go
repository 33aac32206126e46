package install

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const writeAttempts = 5

// ownService is one of the two that install runs.
type ownService struct {
	name string
	role v1alpha1.Role
}

var (
	controllerService = ownService{v1alpha1.ControllerService, v1alpha1.RoleController}
	uiService         = ownService{v1alpha1.UIService, v1alpha1.RoleUI}
)

var errNotOurs = errors.New("is not stackop's")

// find returns nil if the service is not installed.
func (own ownService) find(ctx context.Context, e engine.Engine) (*swarm.Service, error) {
	services, err := e.Services(ctx, engine.Filter{NamePrefixes: []string{own.name}})
	if err != nil {
		return nil, err
	}
	for _, service := range services {
		if service.Spec.Name != own.name {
			continue
		}
		if service.Spec.Labels[v1alpha1.LabelRole] != string(own.role) {
			return nil, fmt.Errorf("the service %q %w, since it lacks the label %s=%s; it was left alone",
				own.name, errNotOurs, v1alpha1.LabelRole, own.role)
		}
		return &service, nil
	}
	return nil, nil
}

func (own ownService) tasks(ctx context.Context, e engine.Engine) ([]swarm.Task, error) {
	return e.Tasks(ctx, engine.Filter{NamePrefixes: []string{own.name + "."}})
}

// edit returns a live spec, or an empty one, with our part set.
type edit func(live swarm.ServiceSpec) swarm.ServiceSpec

func (in *installer) write(ctx context.Context, own ownService, auth string, apply edit) (wrote bool, err error) {
	for range writeAttempts {
		wrote, err = in.writeOnce(ctx, own, auth, apply)
		if !errors.Is(err, engine.ErrConflict) {
			break
		}
	}
	if err != nil {
		return false, fmt.Errorf("cannot write the service %s: %w", own.name, err)
	}
	return wrote, nil
}

func (in *installer) writeOnce(ctx context.Context, own ownService, auth string, apply edit) (wrote bool, err error) {
	live, err := own.find(ctx, in.engine)
	if err != nil {
		return false, err
	}
	if live == nil {
		in.report("Creating the service %s", own.name)
		_, err := in.engine.CreateService(ctx, apply(swarm.ServiceSpec{}), auth)
		return true, err
	}
	spec := apply(live.Spec)
	if sameJSON(spec, live.Spec) {
		in.report("The service %s is up to date", own.name)
		return false, nil
	}
	in.report("Updating the service %s, one replica at a time", own.name)
	return true, in.engine.UpdateService(ctx, live.ID, live.Version, spec, auth)
}

func (in *installer) remove(ctx context.Context, service *swarm.Service) error {
	if service == nil {
		return nil
	}
	in.report("Removing the service %s", service.Spec.Name)
	if err := in.engine.RemoveService(ctx, service.ID); !errors.Is(err, engine.ErrNotFound) {
		return err
	}
	return nil
}
