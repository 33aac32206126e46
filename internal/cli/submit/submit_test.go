package submit

import (
	"context"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

func revision(index uint64, data string) store.Revision {
	return store.Revision{Config: swarm.Config{ID: data, Spec: swarm.ConfigSpec{Data: []byte(data)}}, Index: index}
}

func TestEqual(t *testing.T) {
	both := []store.Revision{revision(20, "new"), revision(10, "old")}
	in := func(phase v1alpha1.Phase) *v1alpha1.StackStatus {
		return &v1alpha1.StackStatus{Revisions: []v1alpha1.RevisionStatus{{ID: "new", Phase: phase}}}
	}
	asked := func(index uint64, verb v1alpha1.Verb) []store.Action {
		return []store.Action{{Index: index, Request: v1alpha1.ActionSpec{Verb: verb}}}
	}
	for _, c := range []struct {
		name     string
		standing Standing
		input    string
		want     bool
	}{
		{"a new stack", Standing{}, "new", false},
		{"the newest, not yet seen", Standing{Revisions: both}, "new", true},
		{"the newest, Ready", Standing{Revisions: both, State: in(v1alpha1.PhaseReady)}, "new", true},
		{"the newest, Failed", Standing{Revisions: both, State: in(v1alpha1.PhaseFailed)}, "new", true},
		{"an older one", Standing{Revisions: both}, "old", false},
		{"one that older controllers found Invalid", Standing{Revisions: both, State: in(v1alpha1.PhaseInvalid)}, "new", false},
		{"the one before a removed one", Standing{Revisions: both, State: &v1alpha1.StackStatus{Marks: v1alpha1.Marks{TargetIndex: 30}}}, "new", false},
		{"one that is being deleted", Standing{Revisions: both, State: &v1alpha1.StackStatus{Deletion: &v1alpha1.DeletionStatus{Index: 30}}}, "new", false},
		{"one that waits for a delete", Standing{Revisions: both, State: &v1alpha1.StackStatus{Deletion: &v1alpha1.DeletionStatus{Index: 15}}}, "new", true},
		{"one with a delete on its way", Standing{Revisions: both, Actions: asked(30, v1alpha1.VerbDelete)}, "new", false},
		{"one with a hold on its way", Standing{Revisions: both, Actions: asked(30, v1alpha1.VerbHold)}, "new", true},
	} {
		if _, got := c.standing.Equal([]byte(c.input)); got != c.want {
			t.Errorf("%s: equal is %t", c.name, got)
		}
	}
}

func mustStore(t *testing.T, e engine.Engine, standing Standing, manifest string) (id, name string) {
	t.Helper()
	id, name, err := Revision(t.Context(), e, standing, []byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return id, name
}

func standingOf(t *testing.T, e engine.Engine, stack string) Standing {
	t.Helper()
	standing, err := ReadStanding(t.Context(), e, stack)
	if err != nil {
		t.Fatal(err)
	}
	return standing
}

func TestAppliesAtOneTime(t *testing.T) {
	s := model.New(model.Options{})
	before := standingOf(t, s, "shop")
	first, _ := mustStore(t, s, before, "a")
	if twin, _ := mustStore(t, s, before, "a"); twin != first {
		t.Error("equal input made a second revision")
	}
	mustStore(t, s, before, "b")
	mustStore(t, s, standingOf(t, s, "shop"), "a")
	if after := standingOf(t, s, "shop"); len(after.Revisions) != 3 || string(after.Newest().Spec.Data) != "a" {
		t.Errorf("want a, b and a again, got %+v", after.Revisions)
	}
}

func TestANameClashIsNotShown(t *testing.T) {
	standing := Standing{Stack: strings.Repeat("s", v1alpha1.MaxStackName)}
	_, name := mustStore(t, model.New(model.Options{}), standing, "a")
	s := model.New(model.Options{})
	taken, err := s.CreateConfig(t.Context(), store.Labelled(name, nil))
	if id, other := mustStore(t, s, standing, "a"); err != nil || id == taken || other == name {
		t.Errorf("got the config %s, which is someone else's (%v)", other, err)
	}
}

// forgetful commits the first config and loses the answer.
type forgetful struct {
	engine.Engine
	lost bool
}

func (f *forgetful) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
	id, err := f.Engine.CreateConfig(ctx, config)
	if !f.lost {
		f.lost = true
		return "", engine.NewError(engine.ErrUnknownOutcome, "node lost leader status")
	}
	return id, err
}

func TestALostAnswerMakesNoSecondRequest(t *testing.T) {
	s := model.New(model.Options{})
	stack := strings.Repeat("s", v1alpha1.MaxStackName)
	id, err := Action(t.Context(), &forgetful{Engine: s}, v1alpha1.ActionSpec{Stack: stack, Verb: v1alpha1.VerbRollback})
	actions := standingOf(t, s, stack).Actions
	if err != nil || len(actions) != 1 || actions[0].ID != id || actions[0].Request.Verb != v1alpha1.VerbRollback {
		t.Fatalf("got %s, %v, and stored %+v", id, err, actions)
	}
}

func TestContentIsCreatedOnlyWhereMissing(t *testing.T) {
	s := model.New(model.Options{})
	secrets := []swarm.SecretSpec{{Annotations: swarm.Annotations{Name: "key-1"}, Data: []byte("x")}}
	for i, configs := range [][]swarm.ConfigSpec{{store.Labelled("a-1", nil)}, {store.Labelled("a-1", nil), store.Labelled("b-1", nil)}} {
		if err := Content(t.Context(), s, configs, secrets); err != nil {
			t.Fatal(err)
		}
		if stored, _ := s.Configs(t.Context(), engine.Filter{}); len(stored) != i+1 {
			t.Errorf("apply %d: %d configs", i+1, len(stored))
		}
	}
	if err := Content(t.Context(), s, []swarm.ConfigSpec{store.Labelled("not legal", nil)}, nil); err == nil {
		t.Error("a refusal was swallowed")
	}
}

func TestMovedTags(t *testing.T) {
	s := model.New(model.Options{})
	pinned := func(name, reference, digest string) spec.Service {
		return spec.Service{Name: name, Spec: swarm.ServiceSpec{
			Annotations:  swarm.Annotations{Labels: map[string]string{v1alpha1.LabelImage: reference}},
			TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: strings.TrimSuffix(reference+"@"+digest, "@")}},
		}}
	}
	old := s.Push("app:1")
	current := s.Push("app:1", "BUILD=2")
	services := []spec.Service{pinned("web", "app:1", old), pinned("api", "app:1", current), pinned("db", "db:1", s.Push("db:1")), pinned("local", "local:1", "")}
	noLogin := func(string) string { return "" }

	if diff := cmp.Diff([]MovedTag{{Reference: "app:1", Services: []string{"web"}}}, MovedTags(t.Context(), s, services, noLogin)); diff != "" {
		t.Error(diff)
	}
	s.SetRegistryDown(true)
	for _, tag := range MovedTags(t.Context(), s, services, noLogin) {
		if tag.Unanswered == nil || len(tag.Services) > 0 {
			t.Errorf("with the registry down: %+v", tag)
		}
	}
}

func TestDeleteWithNoLabelIsNotOverlooked(t *testing.T) {
	ctx, e, input := t.Context(), model.New(model.Options{}), []byte("services: {}")
	if _, _, err := Revision(ctx, e, Standing{Stack: "shop"}, input); err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		standing, err := Standing{Stack: "shop"}.Complete(ctx, e)
		if _, equal := standing.Equal(input); err != nil || equal != want {
			t.Fatalf("equal is %v, want %v: %v", equal, want, err)
		}
		_, _ = e.CreateConfig(ctx, swarm.ConfigSpec{
			Annotations: swarm.Annotations{Name: "by-hand"},
			Data:        manifest.EncodeAction(v1alpha1.ActionSpec{Stack: "shop", Verb: v1alpha1.VerbDelete}),
		})
	}
}
