package follow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// State reads a stack's status. It is nil if there is none, or none that can be read.
func State(ctx context.Context, e engine.Engine, stack string) (*v1alpha1.StackStatus, error) {
	config, err := e.Config(ctx, store.StatusName(stack))
	switch {
	case errors.Is(err, engine.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case store.Newer(config):
		return nil, errors.New("the controllers are newer than this program, which cannot read their status: upgrade it")
	}
	return store.StatusOf(config).State, nil
}

// Statuses reads the Status of every stack, sorted by name.
func Statuses(ctx context.Context, e engine.Engine) ([]store.Status, error) {
	configs, err := e.Configs(ctx, engine.Filter{NamePrefixes: []string{v1alpha1.StatusNamePrefix}})
	if err != nil {
		return nil, err
	}
	var statuses []store.Status
	for _, config := range configs {
		if config.Spec.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindStatus) {
			statuses = append(statuses, store.StatusOf(config))
		}
	}
	slices.SortFunc(statuses, func(a, b store.Status) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	return statuses, nil
}

// StackOf is the name of the stack that a Status is about.
func StackOf(status store.Status) string {
	return strings.TrimPrefix(status.Spec.Name, v1alpha1.StatusNamePrefix)
}

// Labelled matches a stack's configs of one kind.
func Labelled(kind v1alpha1.Kind, stack string) engine.Filter {
	return engine.Filter{Labels: []string{v1alpha1.LabelKind + "=" + string(kind), v1alpha1.LabelStack + "=" + stack}}
}
