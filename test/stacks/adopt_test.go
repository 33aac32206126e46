package stacks_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

// runController starts one as a plain process, since a drained node runs no task.
func runController(t *testing.T) {
	shared.Get(t).Nodes[0].RunController(t)
}

func TestAdoptionChangesNoTaskAndRerunsNoJob(t *testing.T) {
	runController(t)
	eachSample(t, true, func(t *testing.T, d deployment) {
		before := d.deployWithTheStockCLI(t)
		d.apply(t, "--adopt")

		// No task can run, so the revision ends Degraded, unless it waits for nothing.
		d.awaitPhase(t, v1alpha1.PhaseReady, v1alpha1.PhaseDegraded)
		after := d.services(t)
		if diff := cmp.Diff(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))); diff != "" {
			t.Fatalf("the services changed:\n%s", diff)
		}
		for _, service := range d.bundle.Stack.Services {
			was, is := before[service.Spec.Name], after[service.Spec.Name]
			if !service.DeclaredOneShot() && is.Spec.Labels[v1alpha1.LabelSpecHash] == "" {
				t.Errorf("%s was not adopted", service.Name)
			}
			if service.DeclaredOneShot() && (is.PreviousSpec != nil || !cmp.Equal(was.JobStatus, is.JobStatus)) {
				t.Errorf("the one-shot %s was written to", service.Name)
			}
			delete(is.Spec.Labels, v1alpha1.LabelSpecHash)
			delete(is.Spec.Labels, v1alpha1.LabelTaskHash)
			if diff := cmp.Diff(was.Spec, is.Spec); diff != "" || was.ID != is.ID {
				t.Errorf("%s changed beyond our two labels (-before +after):\n%s", service.Name, diff)
			}
		}
	})
}

// With no node to run on, the controller creates only the services that wait for
// no other. The rest are shown to the engine directly.
func TestStacksThatTheStockCLIRejectsDeploy(t *testing.T) {
	runController(t)
	eachSample(t, false, func(t *testing.T, d deployment) {
		d.apply(t)
		lab.Eventually(t, "the first wave", func() error {
			live := d.services(t)
			for _, service := range d.bundle.Stack.Services {
				if _, exists := live[service.Spec.Name]; !exists && len(service.DependsOn) == 0 {
					return fmt.Errorf("%s does not exist: %s", service.Name, d.status(t)[v1alpha1.LabelMessage])
				}
			}
			return nil
		})
		for _, service := range d.bundle.Stack.Services {
			if len(service.DependsOn) == 0 {
				continue
			}
			bound, err := spec.Bind(service.Spec, d.ids(t))
			if err != nil {
				t.Fatal(err)
			}
			id, err := d.engine.CreateService(t.Context(), bound, "")
			if err == nil {
				err = d.engine.RemoveService(t.Context(), id)
			}
			if err != nil {
				t.Errorf("%s: %v", service.Name, err)
			}
		}
	})
}

func (d deployment) apply(t *testing.T, flags ...string) {
	t.Cleanup(func() { d.Stackop("delete", "--yes", d.name).OK(t) })
	d.Stackop(append([]string{"apply", "--detach", "--resolve-image", "never", "-c", d.file(), d.name}, flags...)...).OK(t)
}

func (d deployment) status(t *testing.T) map[string]string {
	config, _ := d.engine.Config(t.Context(), v1alpha1.StatusNamePrefix+d.name) // it has no labels until it exists
	return config.Spec.Labels
}

func (d deployment) awaitPhase(t *testing.T, phases ...v1alpha1.Phase) {
	lab.Eventually(t, fmt.Sprint("one of the phases ", phases), func() error {
		if status := d.status(t); !slices.Contains(phases, v1alpha1.Phase(status[v1alpha1.LabelPhase])) {
			return fmt.Errorf("%s: %s", status[v1alpha1.LabelPhase], status[v1alpha1.LabelMessage])
		}
		return nil
	})
}
