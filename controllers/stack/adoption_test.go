package stack_test

import (
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const adoptable = `
	x-stackop: {adopt: true, variables: {UNUSED: "$1"}}
	services:
	  web: {image: "app:1", configs: [site]}
	configs: {site: {content: hello}}`

// deployByHand does what `docker stack deploy` would with a file that has one service and one config.
func (w *world) deployByHand(file string) {
	ctx := w.t.Context()
	specs, err := load.Compile([]byte(strings.ReplaceAll(file, "\t", "")), map[string]string{v1alpha1.LabelStack: stack}, "")
	w.must(err)
	network, config, service := specs.Networks[0], specs.Objects[0], specs.Services[0].Spec
	networkID, err := w.CreateNetwork(ctx, network.Name, network.Options)
	w.must(err)
	configID, err := w.CreateConfig(ctx, swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: config.Stock, Labels: map[string]string{v1alpha1.LabelNamespace: stack}},
		Data:        config.Inline.Data,
	})
	w.must(err)
	service, err = spec.Bind(spec.RenameObject(service, spec.Config, config.Name, config.Stock), spec.IDs{
		Networks: map[string]string{network.Name: networkID}, Configs: map[string]string{config.Stock: configID},
	})
	w.must(err)
	_, err = w.CreateService(ctx, service, "")
	w.must(err)
}

func TestAdoptedServiceThatIsCreatedAgainKeepsItsConfig(t *testing.T) {
	for name, goBack := range map[string]func(*world, object){
		"abort": func(w *world, revision object) {
			w.do(v1alpha1.VerbAbort)
			revision.await(v1alpha1.PhaseFailed)
		},
		"rollback": func(w *world, revision object) {
			revision.await(v1alpha1.PhaseReady)
			w.do(v1alpha1.VerbRollback)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deployByHand(strings.ReplaceAll(adoptable, "$1", "1"))
			w.deploy(adoptable, "1")
			w.stop()
			w.must(w.RemoveService(t.Context(), "shop_web"))
			revision := w.store(adoptable, "2")
			w.restart()
			w.until("web running again", func() bool { return w.has("web") && len(w.Running("shop_web")) == 1 })
			w.Writes()

			goBack(w, revision)
			w.pass(5 * time.Minute)
			w.wrote()
		})
	}
}

func TestDeleteRemovesAnAdoptedConfigWhoseRecordIsLost(t *testing.T) {
	w := newWorld(t)
	w.deployByHand(strings.ReplaceAll(adoptable, "$1", "1"))
	w.deploy(adoptable, "1")
	action := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.until("web removed", func() bool { return !w.has("web") })
	w.removeAll(v1alpha1.KindRecord)

	action.await(v1alpha1.PhaseDone)
	if _, err := w.Config(t.Context(), "shop_site"); err == nil {
		t.Error("the config outlived its stack")
	}
}

func TestAdoptionWaitsForTheContentThatShowsAConfigUnchanged(t *testing.T) {
	w := newWorld(t)
	file := strings.ReplaceAll(adoptable, "$1", "1")
	w.deployByHand(file)
	w.Writes()
	stable, _ := w.Service("shop_web")
	w.stop()
	input := w.input(strings.ReplaceAll(file, "content: hello", "file: ./site"), "SITE=hello")
	revision := w.create(input.Manifest, nil)
	w.restart()
	revision.await(v1alpha1.PhaseProgressing, "does not exist")

	w.must(w.client().StoreContent(t.Context(), input.Bundle))
	revision.await(v1alpha1.PhaseReady)
	if now, _ := w.Service("shop_web"); spec.Restarts(stable.Spec, now.Spec) {
		t.Error("web was restarted")
	}
}

func TestRebuiltRecordWaitsForThatContentToo(t *testing.T) {
	w := newWorld(t)
	file := strings.ReplaceAll(adoptable, "$1", "1")
	w.deployByHand(file)
	stable, _ := w.Service("shop_web")
	w.stop()
	grown := strings.NewReplacer("content: hello", "file: ./site", "services:", "services:\n\t  api: {image: 'app:1'}")
	input := w.input(grown.Replace(file), "SITE=hello")
	w.must(w.client().StoreContent(t.Context(), input.Bundle))
	revision := w.create(input.Manifest, nil)
	hold := w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold})
	w.restart()
	hold.await(v1alpha1.PhaseDone)

	w.stop()
	w.removeAll(v1alpha1.KindContent, v1alpha1.KindRecord)
	w.restart()
	w.pass(5 * time.Second)
	w.must(w.client().StoreContent(t.Context(), input.Bundle))
	w.do(v1alpha1.VerbRelease)
	revision.await(v1alpha1.PhaseReady)
	if now, _ := w.Service("shop_web"); spec.Restarts(stable.Spec, now.Spec) {
		t.Error("web was restarted")
	}
}

func TestContentThatAnAdoptedConfigStandsForIsNotCollected(t *testing.T) {
	w := newWorld(t)
	file := strings.ReplaceAll(adoptable, "$1", "1")
	w.deployByHand(file)
	deploy := func(version string) {
		fromFile := strings.NewReplacer("content: hello", "file: ./site", "$1", version, "true", "true, historyLimit: 0, drift: Correct")
		input := w.input(fromFile.Replace(adoptable), "SITE=hello")
		input.Manifest = append(input.Manifest, "# "+version+"\n"...)
		w.must(w.client().StoreContent(t.Context(), input.Bundle))
		w.create(input.Manifest, nil).await(v1alpha1.PhaseReady)
		w.pass(time.Minute)
	}
	deploy("1")
	deploy("2")
	w.Writes()
	w.removeAll(v1alpha1.KindRecord)
	w.pass(time.Minute)
	w.wrote()

	w.must(w.RemoveService(t.Context(), "shop_web"))
	w.awaitRunning("web", 1)
}

func TestAdoptedOneShotIsKnownByARecordThatOutlivedItsManifest(t *testing.T) {
	const file = `
	x-stackop: {adopt: true}
	services:
	  job: {image: "app:1", configs: [site], environment: {MODE: job}, deploy: {restart_policy: {condition: none}}}
	  web: {image: "app:$1"}
	configs: {site: {content: hello}}`
	w := newWorld(t)
	w.deployByHand(strings.ReplaceAll(file, "$1", "1"))
	w.pass(time.Minute)
	w.deploy(file, "1").remove()
	w.store(file, "crash").await(v1alpha1.PhaseFailed)
	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Minute)
	w.do(v1alpha1.VerbDelete)
	if w.has("job") {
		t.Error("the delete left the one-shot")
	}
}

func TestAdoptionThatWroteNothingOutlastsItsStatusAndThenItsManifest(t *testing.T) {
	w := newWorld(t)
	w.stop()
	w.deployByHand(strings.ReplaceAll(adoptable, "$1", "1"))
	w.awaitRunning("web", 1)
	revision := w.store(adoptable, "1")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold})
	w.restart()
	revision.await(v1alpha1.PhaseReady)
	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Minute)
	revision.remove()
	w.pass(time.Minute)

	if w.status().Services["web"] == nil {
		t.Error("web is no longer ours")
	}
}
