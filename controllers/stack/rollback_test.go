package stack_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// rotatingFile has a secret and a config, which TOKEN and SITE fill.
const rotatingFile = `
services:
  migrate:
    image: job:${TAG}
    deploy: {restart_policy: {condition: none}}
  db:
    image: app:1
    secrets: [token]
    volumes: ["data:/data"]
  web:
    image: app:${TAG}
    secrets: [token]
    configs: [site]
    environment: {MOOD: "${MOOD:-calm}"}
    deploy: {replicas: "${REPLICAS:-1}"}
volumes: {data: {}}
secrets: {token: {file: token}}
configs: {site: {file: site}}
`

var rotated = []string{"TAG=2", "TOKEN=new", "SITE=new", "REPLICAS=3", "MOOD=tense"}

func (w *world) rollbackPlan(request v1alpha1.ActionSpec) report.Plan {
	w.t.Helper()
	request.Stack, request.Verb = stack, v1alpha1.VerbRollback
	preview, err := report.RollbackPlanOf(w.t.Context(), w.Swarm, request, nil)
	w.must(err)
	return preview
}

func TestRevisionsThatNeverWentLivePushOutNoneThatDid(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "1", "")
	for i := range 11 {
		w.store(incidentFile, "2", "1", "1", fmt.Sprintf("promote: Manual, soak: %ds", i+1)).await(v1alpha1.PhaseAwaitingPromotion)
	}
	w.do(v1alpha1.VerbPromote)
	w.awaitPhase(v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback}).await(v1alpha1.PhaseDone, "revision 13 restores revision 1")
	w.until("the rollback", func() bool { return w.status().StableRevision == 13 })
	w.runs("web", 1, "app:1")
	if kept := len(w.configs(v1alpha1.KindStack)); kept > 12 {
		t.Errorf("%d manifests are kept", kept)
	}
}

func TestARollbacksPlanShowsItsRisksAndStoresNothing(t *testing.T) {
	w := newWorld(t)
	w.apply(rotatingFile, "TAG=1", "TOKEN=old", "SITE=old")
	oldSecret := w.secretNames()
	w.apply(rotatingFile, rotated...)
	w.pass(time.Minute)
	w.Writes()

	whole, images := w.rollbackPlan(v1alpha1.ActionSpec{}), w.rollbackPlan(v1alpha1.ActionSpec{ImagesOnly: true})
	if writes := w.Writes(); len(writes) > 0 {
		t.Errorf("a plan wrote %v", writes.Strings())
	}
	if whole.Restores != 1 || !slices.Equal(whole.Stateful, []string{"db"}) || len(whole.Changes) != 2 ||
		!slices.Equal(whole.Changes[0].Secrets, oldSecret) {
		t.Errorf("the whole rollback's plan is %+v", whole)
	}
	w.says(fmt.Sprint(whole.ConfigChanges), "-new", "+old")
	if len(images.Stateful)+len(images.ConfigChanges) > 0 || len(images.Changes) != 1 ||
		!slices.Equal(spec.Fields(images.Changes[0].Differences), []string{"image"}) {
		t.Errorf("the plan for only the images is %+v", images)
	}
	_, err := report.RollbackPlanOf(t.Context(), w.Swarm, v1alpha1.ActionSpec{Stack: stack, Revision: 7}, nil)
	w.says(fmt.Sprint(err), "would be Rejected: there is no revision 7")
}

func TestImagesOnlyKeepsTodaysManifest(t *testing.T) {
	w := newWorld(t)
	w.apply(rotatingFile, "TAG=1", "TOKEN=old", "SITE=old")
	old, _ := w.Service(stack + "_web")
	w.apply(rotatingFile, rotated...)
	today, _ := w.Service(stack + "_web")
	w.Push("app:1", "MODE=crash") // The tag has moved, and the old digest is what comes back.
	w.Writes()

	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback, ImagesOnly: true}).await(v1alpha1.PhaseDone, "revision 1's images")
	w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
	w.wrote("update web")
	now, _ := w.Service(stack + "_web")
	differences := spec.Compare(today.Spec, now.Spec)
	if len(differences) != 1 || differences[0].To != old.Spec.TaskTemplate.ContainerSpec.Image {
		t.Errorf("web differs from today's in %+v", differences)
	}
	last := w.history()[2]
	if want := []spec.Change{{Service: "web", Kind: spec.ServiceChanged, Fields: []string{"image"}, Image: "app:1"}}; !reflect.DeepEqual(last.Changes, want) ||
		!last.ImagesOnly || last.Restores != 1 {
		t.Errorf("history has %+v", last)
	}

	// Today's files are a change again, and their migration has run already.
	w.apply(rotatingFile, rotated...)
	w.wrote("update web")
	w.runs("web", 3, "app:2")
}

func TestImagesOnlyTakesEveryFormOfManifest(t *testing.T) {
	const envelope = "apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata: {name: shop}\nspec:\n"
	for name, file := range map[string]string{
		"anchors":   "x-app: &app {image: 'app:$1', environment: {N: '$1', FLAG: yes, COST: $$5}}\nservices: {web: {<<: *app}, new$1: *app}",
		"a string":  envelope + "  compose: |\n    services: {web: {image: 'app:$1', environment: {N: '$1', V: 1.10}}}\n",
		"variables": envelope + "  variables: {T: '$1'}\n  compose: {services: {web: {image: 'app:${T}', environment: {N: '${T}'}}}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(file, "1")
			w.deploy(file, "2")
			today, _ := w.Service(stack + "_web")
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback, ImagesOnly: true})
			w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
			w.wrote("update web")
			w.runs("web", 1, "app:1")
			if now, _ := w.Service(stack + "_web"); len(spec.Compare(today.Spec, now.Spec)) != 1 {
				t.Errorf("web differs from today's in %+v", spec.Compare(today.Spec, now.Spec))
			}
		})
	}
}

func TestAPlanShowsTheLinesOfAnEditedConfig(t *testing.T) {
	w := newWorld(t)
	w.apply(rotatingFile, "TAG=1", "SITE=listen 80\nworkers 1\n")
	changes := w.planOf(rotatingFile, "TAG=1", "SITE=listen 80\nworkers 8\n").ConfigChanges
	if len(changes) != 1 || !slices.Equal(changes[0].Lines[1:], []string{" listen 80", "-workers 1", "+workers 8"}) {
		t.Errorf("got %+v", changes)
	}
}

func TestAPlanSaysWhichSettingChoseTheStrategy(t *testing.T) {
	w := newWorld(t)
	w.deploy(incidentFile, "1", "1", "1", "strategy: Rolling")
	w.says(w.planOf(filled(incidentFile, "2", "1", "1", "strategy: Rolling")).Changes[0].Reason, "rollout.strategy is Rolling")
}
