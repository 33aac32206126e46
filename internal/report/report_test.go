package report

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

func TestTheJSONOfAStatus(t *testing.T) {
	stored := &v1alpha1.StackStatus{
		Phase: v1alpha1.PhaseCanary, Revision: 3, StableRevision: 2, Held: []string{"db"},
		Rollout: &v1alpha1.RolloutStatus{Wave: 1, Waves: 2},
		Services: map[string]*v1alpha1.ServiceStatus{
			"db": {Summary: "Held 1/1", Drift: &v1alpha1.Drift{Fields: []string{"image"}}},
			"web": {Summary: "Canary", Change: &v1alpha1.Change{
				Kind: v1alpha1.ChangeUpdate, Strategy: v1alpha1.StrategyCanary, Wave: 1, Stage: v1alpha1.StageTrial,
				Trial: &v1alpha1.Trial{SoakMillis: 60_000, Weight: 10},
			}},
		},
	}
	live := map[string]*Live{"web": {
		Image: "app:1", Running: 0, Desired: 2, Tasks: []Task{{Canary: true, Image: "app:2", Node: "n1", State: swarm.TaskStateRunning}},
	}}
	got, err := json.Marshal(StatusOf("shop", stored, live, time.Time{}))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"stack":"shop","phase":"Canary","message":"","stale":false,"revision":3,"stableRevision":2,"wave":1,"waves":2,` +
		`"services":[{"name":"db","summary":"Held 1/1","drifted":["image"],"held":true},` +
		`{"name":"web","summary":"Canary","image":"app:1","running":0,"desired":2,` +
		`"tasks":[{"canary":true,"image":"app:2","node":"n1","state":"running"}],` +
		`"change":{"kind":"Update","strategy":"Canary","wave":1,"stage":"Trial",` +
		`"canary":{"soakedSeconds":0,"soakSeconds":60,"weight":10}}}]}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestListIsSortedAndNeverNull(t *testing.T) {
	s := model.New(model.Options{})
	if stacks, err := List(t.Context(), client.New(s), false); err != nil || stacks == nil || len(stacks) > 0 {
		t.Errorf("with no stack: got %#v, %v", stacks, err)
	}
	for _, stack := range []string{"shop", "edge"} {
		labels, err := store.StatusLabels(stack, &v1alpha1.StackStatus{
			Phase: v1alpha1.PhaseFailed, Revision: 2, StableRevision: 1,
			Services: map[string]*v1alpha1.ServiceStatus{"web": {Summary: "Ready 1/1"}},
		})
		if err == nil {
			_, err = s.CreateConfig(t.Context(), store.Labelled(store.StatusName(stack), labels))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	got, err := List(t.Context(), client.New(s), false)
	want := []Summary{
		{Stack: "edge", Phase: v1alpha1.PhaseFailed, Revision: 2, StableRevision: 1, Services: 1, Updated: s.Now()},
		{Stack: "shop", Phase: v1alpha1.PhaseFailed, Revision: 2, StableRevision: 1, Services: 1, Updated: s.Now()},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestTasksAreThoseThatRunAndTheCanarysFailures(t *testing.T) {
	task := func(image string, desired, state swarm.TaskState) observed.Task {
		return observed.Task{Node: observed.Node{Name: "n1"}, Task: swarm.Task{
			DesiredState: desired, Status: swarm.TaskStatus{State: state},
			Spec: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image}},
		}}
	}
	snap := &snapshot.Stack{Name: "shop", Services: map[string]*observed.Service{}}
	add := func(name string, labels map[string]string, tasks ...observed.Task) {
		snap.Services[name] = &observed.Service{Tasks: tasks}
		snap.Services[name].Spec.Annotations = swarm.Annotations{Name: name, Labels: labels}
	}
	stable := map[string]string{v1alpha1.LabelNamespace: "shop"}
	add("shop_web", stable, task("app:0", swarm.TaskStateShutdown, swarm.TaskStateFailed),
		task("app:1@sha256:abc", swarm.TaskStateRunning, swarm.TaskStateRunning))
	add("shop_web-canary", map[string]string{
		v1alpha1.LabelStack: "shop", v1alpha1.LabelSiblingOf: "web", v1alpha1.LabelRole: "canary", v1alpha1.LabelTrial: "1",
	}, task("app:2", swarm.TaskStateShutdown, swarm.TaskStateFailed))
	add("shop_db", stable, task("db:1", swarm.TaskStateRunning, swarm.TaskStateRunning))
	got := tasksOf(snapshot.NewIndex(snap), "web")
	want := []Task{
		{Image: "app:1", Node: "n1", State: swarm.TaskStateRunning},
		{Canary: true, Image: "app:2", Node: "n1", State: swarm.TaskStateFailed},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
