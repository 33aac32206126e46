package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
)

func (r *run) storeRecords(ctx context.Context) error {
	for _, record := range r.plan.Records {
		if r.lapsed() {
			return lease.ErrLapsed
		}
		config, err := record.Config()
		if err != nil {
			err = engine.NewError(engine.ErrRefused, err.Error())
			return r.recordOutcome(op.Config(store.RecordName(r.snap.Name, record.Key)), op.Outcome{}, err)
		}
		if err := r.createConfig(ctx, config); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) storeStatus(ctx context.Context) error {
	if !r.plan.WriteStatus {
		r.report.Stored = r.plan.Status != nil
		if r.snap.Status != nil {
			r.state = r.snap.Status.Spec.Labels[v1alpha1.LabelState]
		}
		return nil
	}
	name := store.StatusName(r.snap.Name)
	labels, err := store.StatusLabels(r.snap.Name, r.plan.Status)
	if errors.Is(err, store.ErrTooLarge) {
		return &BlockedError{name, fmt.Sprintf("with %d services it takes more than the %d bytes that a config holds, "+
			"even compressed; apply a revision that changes fewer", len(r.plan.Status.Services), store.MaxLabelBytes)}
	}
	if err != nil {
		return err
	}
	var stored *swarm.Config
	if r.snap.Status != nil {
		stored = &r.snap.Status.Config
	}
	err = r.put(ctx, stored, name, labels)
	r.report.Stored, r.state = err == nil, labels[v1alpha1.LabelState]
	return err
}

func (r *run) createRollback(ctx context.Context) error {
	if r.plan.Rollback == nil {
		return nil
	}
	r.report.Moved = true
	return r.createConfig(ctx, *r.plan.Rollback)
}

func (r *run) label(ctx context.Context) error { return r.labelAll(ctx, r.plan.Labels) }

func (r *run) labelAll(ctx context.Context, relabels []plan.Relabel) error {
	for _, relabel := range relabels {
		if err := r.labelConfig(ctx, relabel.Config, relabel.Labels); err != nil {
			return err
		}
	}
	return nil
}

// put writes the Status or the Leases: by compare-and-swap on stored, or if that is nil, by its unique name.
func (r *run) put(ctx context.Context, stored *swarm.Config, name string, labels map[string]string) (err error) {
	if stored == nil {
		err = r.createConfig(ctx, store.Labelled(name, labels))
	} else {
		err = r.labelConfig(ctx, *stored, labels)
	}
	if refusal := r.report.Outcomes.Refusal(op.Config(name)); refusal != "" {
		return &BlockedError{name, refusal}
	}
	return err
}

// createConfig and labelConfig tell the cache at once, so that the next plan need not wait for an event.
func (r *run) createConfig(ctx context.Context, config swarm.ConfigSpec) error {
	id, err := r.engine.CreateConfig(ctx, config)
	if err == nil {
		r.cache.ConfigChanged(id, config.Name, load.Group(r.snap.Name))
	} else if errors.Is(err, engine.ErrConflict) {
		if err := r.cache.FetchConfig(ctx, config.Name); err != nil {
			return err
		}
		err = r.refuseIfNameIsTaken(ctx, config, err)
	}
	return r.recordOutcome(op.Config(config.Name), op.Outcome{}, err)
}

func (r *run) labelConfig(ctx context.Context, config swarm.Config, labels map[string]string) error {
	err := r.engine.LabelConfig(ctx, config, labels)
	if errors.Is(err, engine.ErrNotFound) {
		r.cache.ConfigRemoved(config.ID)
		// Whoever removed it came first.
		return r.recordOutcome(op.Config(config.Spec.Name), op.Outcome{}, engine.ErrConflict)
	}
	r.cache.ConfigChanged(config.ID, config.Spec.Name, load.Group(r.snap.Name))
	return r.recordOutcome(op.Config(config.Spec.Name), op.Outcome{}, err)
}
