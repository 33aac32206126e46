package apply

import (
	"cmp"
	"context"
	"errors"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/garbage"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// createPrerequisites ends the run if it creates anything: the next plan can go further than this one.
func (r *run) createPrerequisites(ctx context.Context) error {
	if r.plan.Create.Empty() {
		return nil
	}
	err := worstError([]error{
		each(ctx, r, r.plan.Create.Networks, whileCurrent(r, r.createNetwork)),
		each(ctx, r, r.plan.Create.Objects, whileCurrent(r, r.createObject)),
	})
	if err == nil || r.refusedAny() {
		return errReplan
	}
	// The status is stored even so. It says what is missing, and times the wait.
	if !errors.Is(err, errReplan) {
		r.log.Error(err, "creating what the services need")
	}
	r.report.Moved = errors.Is(err, errReplan)
	return nil
}

// whileCurrent makes no create after one has timed out. The plan is old by then, and no version fences a create.
func whileCurrent[T any](r *run, create func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, object T) error {
		if r.lapsed() {
			return lease.ErrLapsed
		}
		if r.heldUp.Load() {
			return errReplan
		}
		err := create(ctx, object)
		if timedOut(err) {
			r.heldUp.Store(true)
		}
		return err
	}
}

func (r *run) refusedAny() bool {
	for _, outcome := range r.report.Outcomes {
		if outcome.Refused {
			return true
		}
	}
	return false
}

func (r *run) createNetwork(ctx context.Context, network spec.Network) error {
	id, err := r.engine.CreateNetwork(ctx, network.Name, network.Options)
	switch {
	case err == nil:
		// With no Driver it is read at the next pass, which needs the subnet that Swarm gives it.
		r.cache.NetworkCreated(engine.Network{ID: id, Name: network.Name, Labels: network.Options.Labels})
	case errors.Is(err, engine.ErrConflict):
		found, fetchErr := r.engine.Network(ctx, network.Name)
		if fetchErr == nil {
			r.cache.NetworkCreated(found)
		} else {
			// A network of this node alone, such as one of `docker compose up`, has the name.
			err = engine.NewError(engine.ErrUnknownOutcome, err.Error())
		}
	}
	return r.recordOutcome(op.Network(network.Name), op.Outcome{}, err)
}

func (r *run) createObject(ctx context.Context, object spec.Object) error {
	inline := object.Inline
	named := swarm.Annotations{Name: object.Name, Labels: inline.Labels}
	if object.Kind == spec.Config {
		return r.createConfig(ctx, swarm.ConfigSpec{
			Annotations: named, Data: inline.Data, Templating: inline.Templating,
		})
	}
	secret := swarm.SecretSpec{Annotations: named, Driver: inline.Driver, Templating: inline.Templating}
	var err error
	if object.IsSealed() {
		if secret.Data, err = r.unseal(inline.Sealed); err != nil {
			err = engine.NewError(engine.ErrRefused, "it "+err.Error())
		}
	}
	if err == nil {
		_, err = r.engine.CreateSecret(ctx, secret)
	}
	return r.recordOutcome(op.Object(object.Kind, object.Name), op.Outcome{}, err)
}

// collect removes the garbage, by ID, and then writes the labels that had to wait for that.
func (r *run) collect(ctx context.Context) error {
	var refused error
	for _, object := range r.plan.Garbage {
		if r.lapsed() {
			return lease.ErrLapsed
		}
		r.report.Moved = true
		err := r.recordOutcome(object.Ref, op.Outcome{}, r.removeObject(ctx, object))
		if err != nil && !errors.Is(err, errReplan) {
			return err
		}
		refused = cmp.Or(refused, err)
	}
	if refused != nil {
		return refused
	}
	return r.labelAll(ctx, r.plan.Finally)
}

func (r *run) removeObject(ctx context.Context, object garbage.Object) error {
	remove, forget := r.engine.RemoveConfig, func(id string) { r.cache.ConfigRemoved(id) }
	switch object.Type {
	case engine.TypeNetwork:
		remove, forget = r.engine.RemoveNetwork, r.cache.NetworkRemoved
	case engine.TypeSecret:
		remove, forget = r.engine.RemoveSecret, func(string) {}
	default:
	}
	if err := remove(ctx, object.ID); err != nil && !errors.Is(err, engine.ErrNotFound) {
		return err
	}
	forget(object.ID)
	r.log.V(1).Info("removed", "kind", object.Type, "name", object.Name)
	return nil
}
