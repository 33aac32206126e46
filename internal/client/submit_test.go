package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

func revision(index uint64, data string) store.Revision {
	return store.Revision{Config: swarm.Config{ID: data, Spec: swarm.ConfigSpec{Data: []byte(data)}}, Index: index}
}

func TestUnchanged(t *testing.T) {
	both := []store.Revision{revision(20, "new"), revision(10, "old")}
	in := func(phase v1alpha1.Phase) *v1alpha1.StackStatus {
		return &v1alpha1.StackStatus{Revisions: []v1alpha1.RevisionStatus{{ID: "new", Phase: phase}}}
	}
	asked := func(index uint64, verb v1alpha1.Verb) []store.Action {
		return []store.Action{{Index: index, Request: v1alpha1.ActionSpec{Verb: verb}}}
	}
	for _, c := range []struct {
		name    string
		earlier requests
		input   string
		want    bool
	}{
		{"a new stack", requests{}, "new", false},
		{"the newest, not yet seen", requests{revisions: both}, "new", true},
		{"the newest, Ready", requests{revisions: both, status: in(v1alpha1.PhaseReady)}, "new", true},
		{"the newest, Failed", requests{revisions: both, status: in(v1alpha1.PhaseFailed)}, "new", true},
		{"an older one", requests{revisions: both}, "old", false},
		{"one that older controllers found Invalid", requests{revisions: both, status: in(v1alpha1.PhaseInvalid)}, "new", false},
		{"the one before a removed one", requests{revisions: both, status: &v1alpha1.StackStatus{Marks: v1alpha1.Marks{TargetIndex: 30}}}, "new", false},
		{"one that is being deleted", requests{revisions: both, status: &v1alpha1.StackStatus{Deletion: &v1alpha1.DeletionStatus{Index: 30}}}, "new", false},
		{"one that waits for a delete", requests{revisions: both, status: &v1alpha1.StackStatus{Deletion: &v1alpha1.DeletionStatus{Index: 15}}}, "new", true},
		{"one with a delete on its way", requests{revisions: both, actions: asked(30, v1alpha1.VerbDelete)}, "new", false},
		{"one with a hold on its way", requests{revisions: both, actions: asked(30, v1alpha1.VerbHold)}, "new", true},
	} {
		if _, got := c.earlier.unchanged([]byte(c.input)); got != c.want {
			t.Errorf("%s: equal is %t", c.name, got)
		}
	}
}

func mustStore(t *testing.T, e engine.Engine, earlier requests, manifest string) (id, name string) {
	t.Helper()
	id, name, err := New(e).storeRevision(t.Context(), earlier, []byte(manifest), store.Stamp(nil, v1alpha1.KindStack, earlier.stack))
	if err != nil {
		t.Fatal(err)
	}
	return id, name
}

func requestsOf(t *testing.T, e engine.Engine, stack string) requests {
	t.Helper()
	earlier, err := New(e).labelledRequests(t.Context(), stack, nil)
	if err != nil {
		t.Fatal(err)
	}
	return earlier
}

func TestAppliesAtOneTime(t *testing.T) {
	s := model.New(model.Options{})
	before := requestsOf(t, s, "shop")
	first, _ := mustStore(t, s, before, "a")
	if second, _ := mustStore(t, s, before, "a"); second != first {
		t.Error("equal input made a second revision")
	}
	mustStore(t, s, before, "b")
	mustStore(t, s, requestsOf(t, s, "shop"), "a")
	if after := requestsOf(t, s, "shop"); len(after.revisions) != 3 || string(after.newest().Spec.Data) != "a" {
		t.Errorf("want a, b and a again, got %+v", after.revisions)
	}
}

func TestANameClashIsNotShown(t *testing.T) {
	earlier := requests{stack: strings.Repeat("s", v1alpha1.MaxStackName)}
	_, name := mustStore(t, model.New(model.Options{}), earlier, "a")
	s := model.New(model.Options{})
	taken, err := s.CreateConfig(t.Context(), store.Labelled(name, nil))
	if id, other := mustStore(t, s, earlier, "a"); err != nil || id == taken || other == name {
		t.Errorf("got the config %s, which is someone else's (%v)", other, err)
	}
}

// losingEngine commits the first config and loses the answer.
type losingEngine struct {
	engine.Engine
	lost bool
}

func (f *losingEngine) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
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
	id, err := New(&losingEngine{Engine: s}).SubmitAction(t.Context(), v1alpha1.ActionSpec{Stack: stack, Verb: v1alpha1.VerbRollback}, store.Provenance{})
	actions := requestsOf(t, s, stack).actions
	if err != nil || len(actions) != 1 || actions[0].ID != id || actions[0].Request.Verb != v1alpha1.VerbRollback {
		t.Fatalf("got %s, %v, and stored %+v", id, err, actions)
	}
}

func TestContentIsCreatedOnlyWhereMissing(t *testing.T) {
	s := model.New(model.Options{})
	secrets := []bundle.Secret{{SecretSpec: swarm.SecretSpec{Annotations: swarm.Annotations{Name: "key-1"}, Data: []byte("x")}}}
	for i, configs := range [][]swarm.ConfigSpec{{store.Labelled("a-1", nil)}, {store.Labelled("a-1", nil), store.Labelled("b-1", nil)}} {
		if err := New(s).StoreContent(t.Context(), &bundle.Bundle{Configs: configs, Secrets: secrets}); err != nil {
			t.Fatal(err)
		}
		if stored, _ := s.Configs(t.Context(), engine.Filter{}); len(stored) != i+1 {
			t.Errorf("apply %d: %d configs", i+1, len(stored))
		}
	}
	if err := New(s).StoreContent(t.Context(), &bundle.Bundle{Configs: []swarm.ConfigSpec{store.Labelled("not legal", nil)}}); err == nil {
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

	if diff := cmp.Diff([]movedTag{{reference: "app:1", services: []string{"web"}}}, New(s).movedTags(t.Context(), services, nil), cmp.AllowUnexported(movedTag{})); diff != "" {
		t.Error(diff)
	}
	s.SetRegistryDown(true)
	for _, tag := range New(s).movedTags(t.Context(), services, nil) {
		if tag.err == nil || len(tag.services) > 0 {
			t.Errorf("with the registry down: %+v", tag)
		}
	}
}

func TestDeleteWithNoLabelIsNotOverlooked(t *testing.T) {
	ctx, e, input := t.Context(), model.New(model.Options{}), []byte("services: {}")
	if _, _, err := New(e).storeRevision(ctx, requests{stack: "shop"}, input, store.Stamp(nil, v1alpha1.KindStack, "shop")); err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		earlier, err := New(e).requestsBefore(ctx, "shop", input)
		if _, equal := earlier.unchanged(input); err != nil || equal != want {
			t.Fatalf("equal is %v, want %v: %v", equal, want, err)
		}
		_, _ = e.CreateConfig(ctx, swarm.ConfigSpec{
			Annotations: swarm.Annotations{Name: "by-hand"},
			Data:        manifest.EncodeAction(v1alpha1.ActionSpec{Stack: "shop", Verb: v1alpha1.VerbDelete}),
		})
	}
}

func inputOf(t *testing.T, compose string) Input {
	t.Helper()
	loaded, err := bundle.Load(bundle.Options{Files: []string{"-"}, Stdin: strings.NewReader(compose), Stack: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	return Input{Bundle: loaded}
}

func mustSubmit(t *testing.T, e engine.Engine, input Input) Submission {
	t.Helper()
	submission, err := New(e).Submit(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return submission
}

// createServices does what the controllers would have done for a revision that is Ready.
func createServices(t *testing.T, e engine.Engine, input Input) {
	t.Helper()
	for _, service := range input.Stack.Services {
		bare := spec.Clone(service.Spec)
		bare.TaskTemplate.Networks = nil
		if _, err := e.CreateService(t.Context(), bare, ""); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSubmitStoresEqualInputOnceAndLeavesTheRetryToItsCaller(t *testing.T) {
	s, input := newScriptedSwarm(t), inputOf(t, "services: {web: {image: 'app:1'}}")
	first := mustSubmit(t, s, input)
	if first.StoredAs == "" {
		t.Fatalf("new input was not stored: %+v", first)
	}
	createServices(t, s, input)
	for phase, retry := range map[v1alpha1.Phase]*v1alpha1.ActionSpec{
		v1alpha1.PhaseReady:  nil,
		v1alpha1.PhaseFailed: {Stack: "shop", Verb: v1alpha1.VerbRetry, Revision: 1},
	} {
		s.setStatus(v1alpha1.RevisionStatus{Number: 1, ID: first.RevisionID, Phase: phase})
		s.Writes()
		again := mustSubmit(t, s, input)
		if again.RevisionID != first.RevisionID || again.StoredAs != "" || !cmp.Equal(again.Retry, retry) {
			t.Errorf("with the revision %s: got %+v", phase, again)
		}
		if writes := s.Writes(); len(writes) > 0 {
			t.Errorf("with the revision %s: wrote %q", phase, writes.Strings())
		}
	}
}

func TestALostAnswerDoesNotFailTheContent(t *testing.T) {
	s := model.New(model.Options{})
	content := &bundle.Bundle{Configs: []swarm.ConfigSpec{store.Labelled("a-1", nil)}}
	if err := New(&losingEngine{Engine: s}).StoreContent(t.Context(), content); err != nil {
		t.Error(err)
	}
}

// listCounter records the filter of each list of configs.
type listCounter struct {
	engine.Engine
	mu    sync.Mutex
	lists []engine.Filter
}

func (l *listCounter) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lists = append(l.lists, filter)
	return l.Engine.Configs(ctx, filter)
}

func TestSubmitListsTheRequestsOnce(t *testing.T) {
	deployed := inputOf(t, "services: {web: {image: 'app:1'}}")
	changed := inputOf(t, "services: {web: {image: 'app:2'}}")
	everything := []engine.Filter{{}}
	for _, c := range []struct {
		name  string
		input Input
		// unlabelled is stored with no label just before, as the stock CLI would.
		unlabelled []byte
		wantLists  []engine.Filter
		wantStored bool
	}{
		{name: "unchanged input", input: deployed, wantLists: everything},
		{
			name: "unchanged input after a delete", input: deployed, wantLists: everything, wantStored: true,
			unlabelled: manifest.EncodeAction(v1alpha1.ActionSpec{Stack: "shop", Verb: v1alpha1.VerbDelete}),
		},
		{
			name: "unchanged input after another manifest", input: deployed, wantLists: everything, wantStored: true,
			unlabelled: changed.Manifest,
		},
		{
			name: "changed input", input: changed, wantStored: true,
			wantLists: []engine.Filter{labelled(v1alpha1.KindAction, "shop"), labelled(v1alpha1.KindStack, "shop")},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScriptedSwarm(t)
			id := mustSubmit(t, s, deployed).RevisionID
			s.setStatus(v1alpha1.RevisionStatus{Number: 1, ID: id, Phase: v1alpha1.PhaseReady})
			createServices(t, s, deployed)
			if c.unlabelled != nil {
				byHand := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: "by-hand"}, Data: c.unlabelled}
				if _, err := s.CreateConfig(t.Context(), byHand); err != nil {
					t.Fatal(err)
				}
			}

			counter := &listCounter{Engine: s}
			if stored := mustSubmit(t, counter, c.input).StoredAs != ""; stored != c.wantStored {
				t.Errorf("a revision was stored: %t, want %t", stored, c.wantStored)
			}
			slices.SortFunc(counter.lists, func(a, b engine.Filter) int { return slices.Compare(a.Labels, b.Labels) })
			if diff := cmp.Diff(c.wantLists, counter.lists); diff != "" {
				t.Errorf("lists of configs (-want +got):\n%s", diff)
			}
		})
	}
}

// panicky has a bug in the calls that a client makes side by side.
type panicky struct{ engine.Engine }

func (panicky) Configs(context.Context, engine.Filter) ([]swarm.Config, error) { panic("a bug") }
func (panicky) CreateConfig(context.Context, swarm.ConfigSpec) (string, error) { panic("a bug") }

// A controller's pass recovers only the panics that reach its own goroutine.
func TestPanicReachesTheCaller(t *testing.T) {
	c := New(panicky{})
	for name, call := range map[string]func(){
		"listing requests": func() { _, _ = c.labelledRequests(t.Context(), "shop", nil) },
		"storing content":  func() { _ = c.StoreContent(t.Context(), &bundle.Bundle{Configs: make([]swarm.ConfigSpec, 2)}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if cause := fmt.Sprint(recover()); !strings.Contains(cause, "a bug") {
					t.Errorf("recovered %s", cause)
				}
			}()
			call()
		})
	}
}
