package stack_test

import (
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// neverTogether fails the test if two stable tasks ever run at once that both set HAS to the same value.
// A test gives that variable to each service, as a list of what it has: the tasks do not show their ports.
func (w *world) neverTogether() {
	running := map[string]swarm.Task{}
	w.OnTask(func(t swarm.Task) {
		delete(running, t.ID)
		state, container := t.Status.State, t.Spec.ContainerSpec
		if (state != swarm.TaskStateStarting && state != swarm.TaskStateRunning) || container.Labels[v1alpha1.LabelSiblingOf] != "" {
			return
		}
		for _, other := range running {
			for thing := range strings.FieldsSeq(has(t)) {
				sameService := other.ServiceID == t.ServiceID && thing != "data"
				if strings.Contains(has(other), thing) && !sameService {
					w.t.Errorf("%s and %s both have %s", container.Image, other.Spec.ContainerSpec.Image, thing)
				}
			}
		}
		running[t.ID] = t
	})
}

func has(t swarm.Task) string {
	for _, variable := range t.Spec.ContainerSpec.Env {
		if value, found := strings.CutPrefix(variable, "HAS="); found {
			return value
		}
	}
	return ""
}

// taskIDs are those of a service's running tasks.
func (w *world) taskIDs(service string) string {
	var ids []string
	for _, task := range w.Running(stack + "_" + service) {
		ids = append(ids, task.ID)
	}
	return strings.Join(ids, " ")
}

// preview is `stackop plan`.
func (w *world) preview(file string, values ...string) plan.Preview {
	w.t.Helper()
	for i, value := range values {
		file = strings.ReplaceAll(file, "$"+string(rune('1'+i)), value)
	}
	preview, err := dryrun.Run(w.t.Context(), w.Swarm, dryrun.Proposal{
		Stack: stack, Manifest: []byte(strings.ReplaceAll(file, "\t", "")),
	})
	w.must(err)
	return preview.Preview
}

// notes joins all that a preview says in words.
func notes(preview plan.Preview) string {
	all := append([]string{preview.Refusal}, preview.Warnings...)
	for _, change := range preview.Changes {
		all = append(append(all, change.Reason), change.Notes...)
	}
	return strings.Join(all, "\n")
}

// writesDuring counts the writes of a period, heartbeats aside.
func (w *world) writesDuring(d time.Duration) (n int) {
	w.Writes()
	w.pass(d)
	for _, write := range w.Writes() {
		if write.Type != engine.TypeConfig || !strings.HasPrefix(write.Name, v1alpha1.ControllerNamePrefix) {
			n++
		}
	}
	return n
}
