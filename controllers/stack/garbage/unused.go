package garbage

import (
	"cmp"
	"slices"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/op"
	"github.com/stackop/stackop/controllers/stack/prerequisite"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

func isContent(object snapshot.Object) bool {
	return object.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindContent)
}

// ownedBy has an entry for every network, config and secret that the records name. It is false for an external one.
func ownedBy(records []*spec.Stack) map[op.Ref]bool {
	owned := map[op.Ref]bool{}
	for _, record := range records {
		for _, network := range record.Networks {
			ref := op.Network(network.Name)
			owned[ref] = owned[ref] || !network.External
		}
		for _, object := range record.Objects {
			ref := op.Object(object.Kind, object.Name)
			owned[ref] = owned[ref] || object.Stock != ""
		}
	}
	return owned
}

// inlineIn has the configs and secrets that we create from the manifests' own text, and so can create again.
func inlineIn(records []*spec.Stack) map[op.Ref]bool {
	inline := map[op.Ref]bool{}
	for _, record := range records {
		for _, object := range record.Objects {
			if object.Inline != nil {
				inline[op.Object(object.Kind, object.Name)] = true
			}
		}
	}
	return inline
}

// inUse returns what the kept records, the pending manifests and the live services refer to.
func (in Input) inUse(kept []*spec.Stack) map[op.Ref]bool {
	used := map[op.Ref]bool{}
	for _, stack := range slices.Concat(kept, in.Pending) {
		one := []*spec.Stack{stack}
		inline := inlineIn(one)
		for ref := range ownedBy(one) {
			// A manifest that waits behind a delete may never start, and no record would name what we create for it.
			used[ref] = used[ref] || in.Status.Deletion == nil || (ref.Type != engine.TypeNetwork && !inline[ref])
		}
	}
	for _, stack := range kept {
		for _, object := range stack.Objects {
			// Only this shows what an adopted config stands for, should the record have to be rebuilt.
			if object.Kind == spec.Config && object.Name == object.Stock && object.Content != "" {
				used[op.Config(object.Content)] = true
			}
		}
	}
	for _, live := range in.Snapshot.Services {
		for _, ref := range prerequisite.Of(live.Spec) {
			used[ref] = true
		}
	}
	return used
}

// usedByTasks returns what the tasks that have yet to exit refer to.
func (in Input) usedByTasks() map[op.Ref]bool {
	tasks := slices.Clone(in.Snapshot.Leftovers)
	for _, live := range in.Snapshot.Services {
		tasks = append(tasks, live.Tasks...)
	}
	used := map[op.Ref]bool{}
	for _, task := range tasks.Where(observed.Task.Alive) {
		for _, ref := range prerequisite.Of(swarm.ServiceSpec{TaskTemplate: task.Spec}) {
			used[ref] = true
		}
	}
	for name, network := range in.Snapshot.Networks {
		used[op.Network(name)] = used[op.Network(name)] || used[op.Network(network.ID)]
	}
	return used
}

// unused lists the stack's configs, secrets and networks that pass a test, and that nothing kept refers to.
func (in Input) unused(kept []*spec.Stack, test func(ref op.Ref, object snapshot.Object) bool) []Object {
	snap := in.Snapshot
	var found []Object
	for name, object := range snap.Objects {
		ref := op.Object(name.Kind, name.Name)
		if object.Labels[v1alpha1.LabelNamespace] == snap.Name && test(ref, object) {
			found = append(found, Object{ref, object.ID})
		}
	}
	for name, network := range snap.Networks {
		ref := op.Network(name)
		if network.Labels[v1alpha1.LabelNamespace] == snap.Name && test(ref, snapshot.Object{}) {
			found = append(found, Object{ref, network.ID})
		}
	}
	if len(found) == 0 {
		return nil
	}
	used := in.inUse(kept)
	found = slices.DeleteFunc(found, func(object Object) bool { return used[object.Ref] })
	slices.SortFunc(found, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
	return found
}
