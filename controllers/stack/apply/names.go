package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// refuseIfNameIsTaken turns the conflict of a create into a refusal if no later snapshot would show the config that
// has the name: it is someone else's, or the name is taken in another case. Planning again would not help.
func (r *run) refuseIfNameIsTaken(ctx context.Context, want swarm.ConfigSpec, conflict error) error {
	if holder, _ := r.cache.PeekConfig(want.Name); holder != nil {
		if standsFor(holder.Spec, want) {
			return conflict
		}
		return r.refuseIfExists(ctx, holder.Spec.Name, want, conflict)
	}
	for _, name := range r.cache.NamesInOtherCase(want.Name) {
		if err := r.refuseIfExists(ctx, name, want, conflict); errors.Is(err, engine.ErrRefused) {
			return err
		}
	}
	return conflict
}

// standsFor reports whether a snapshot would take holder for the config that was to be created under its name.
// What a service mounts is found by its name alone.
func standsFor(holder, want swarm.ConfigSpec) bool {
	if kind := v1alpha1.Kind(want.Labels[v1alpha1.LabelKind]); kind == "" || kind == v1alpha1.KindContent {
		return holder.Name == want.Name
	}
	same := func(label string) bool { return holder.Labels[label] == want.Labels[label] }
	isRecord := want.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindRecord)
	return holder.Name == want.Name && same(v1alpha1.LabelKind) && same(v1alpha1.LabelStack) &&
		(!isRecord || same(v1alpha1.LabelRecord))
}

// refuseIfExists asks the engine, because the cache may know a config that has gone.
func (r *run) refuseIfExists(ctx context.Context, name string, want swarm.ConfigSpec, conflict error) error {
	holder, err := r.engine.Config(ctx, name)
	if err != nil || standsFor(holder.Spec, want) {
		return conflict
	}
	why := "is not this stack's"
	if name != want.Name {
		why = "Swarm's names ignore case"
	}
	return engine.NewError(engine.ErrRefused,
		fmt.Sprintf("the config %s has its name, and %s; run `docker config rm %[1]s` if nothing needs it", name, why))
}
