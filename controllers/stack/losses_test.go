package stack_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const wholeShop = `
	x-stackop:
	  adopt: ${ADOPT:-false}
	  drift: ${DRIFT:-Correct}
	  historyLimit: ${LIMIT:-10}
	  rollout: {promote: "${PROMOTE:-Auto}"}
	services:
	  db: {image: "app:${DB:-1}", volumes: ["data:/data"], secrets: [token]}
	  migrate:
	    image: "job:${JOB:-1}"
	    depends_on: [db]
	    secrets: [token]
	    deploy: {mode: replicated-job, restart_policy: {condition: none}}
	  seed: {image: "job:1", deploy: {restart_policy: {condition: none}, labels: {team: data}}}
	  web: {image: "app:${WEB:-1}", depends_on: [migrate], configs: [site], deploy: {replicas: 2, labels: {team: shop}}}
	volumes: {data: {}}
	configs: {site: {file: ./site}}
	secrets: {token: {file: ./token}}`

// pasts each leave wholeShop in one state. They return the variables of the file that
// runs by then, or nil if no file says what does, and how an apply of it ends.
var pasts = map[string]func(w *world) ([]string, client.RevisionState){
	"at rest": func(w *world) ([]string, client.RevisionState) {
		w.apply(wholeShop)
		w.apply(wholeShop, "JOB=2", "TOKEN=2", "SITE=2")
		return []string{"JOB=2", "TOKEN=2", "SITE=2"}, client.Ready
	},
	"in a rollout": func(w *world) ([]string, client.RevisionState) {
		w.apply(wholeShop)
		w.submit(wholeShop, "JOB=2", "WEB=2", "PROMOTE=Manual").ends(client.AwaitingPromotion)
		return []string{"JOB=2", "WEB=2", "PROMOTE=Manual"}, client.AwaitingPromotion
	},
	"after a failure": func(w *world) ([]string, client.RevisionState) {
		w.apply(wholeShop)
		w.submit(wholeShop, "JOB=2", "DB=2", "WEB=crash").ends(client.Failed)
		return []string{"JOB=2", "DB=2"}, client.Ready
	},
	"after a rollback": func(w *world) ([]string, client.RevisionState) {
		w.apply(wholeShop)
		w.apply(wholeShop, "JOB=2", "WEB=2")
		w.do(v1alpha1.VerbRollback)
		w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
		return []string{"JOB=2"}, client.Ready
	},
	"after an adoption": func(w *world) ([]string, client.RevisionState) {
		w.stackDeploy(w.input(wholeShop))
		w.apply(wholeShop, "ADOPT=true")
		w.apply(wholeShop)
		return nil, client.Ready
	},
}

// stackDeploy does what `docker stack deploy` would.
func (w *world) stackDeploy(input client.Input) {
	ctx, specs := w.t.Context(), input.Stack
	ids := spec.IDs{Networks: map[string]string{}, Configs: map[string]string{}, Secrets: map[string]string{}}
	var err error
	for _, network := range specs.Networks {
		ids.Networks[network.Name], err = w.CreateNetwork(ctx, network.Name, network.Options)
		w.must(err)
	}
	for _, object := range specs.Objects {
		named := swarm.Annotations{Name: object.Stock, Labels: map[string]string{v1alpha1.LabelNamespace: stack}}
		if object.Kind == spec.Config {
			ids.Configs[object.Stock], err = w.CreateConfig(ctx, swarm.ConfigSpec{Annotations: named, Data: input.Configs[0].Data})
		} else {
			ids.Secrets[object.Stock], err = w.CreateSecret(ctx, swarm.SecretSpec{Annotations: named, Data: input.Secrets[0].Data})
		}
		w.must(err)
	}
	for _, service := range specs.Services {
		stock := service.Spec
		for _, object := range specs.Objects {
			stock = spec.RenameObject(stock, object.Kind, object.Name, object.Stock)
		}
		stock, err = spec.Bind(stock, ids)
		w.must(err)
		stock.TaskTemplate.ContainerSpec.Image += "@" + w.digest(service.Reference())
		_, err = w.CreateService(ctx, stock, "")
		w.must(err)
	}
	w.pass(time.Minute)
}

func (w *world) digest(reference string) string {
	image, err := w.ResolveImage(w.t.Context(), reference, "")
	w.must(err)
	return image.Digest
}

func (w *world) moveTags() {
	for _, tag := range []string{"1", "2"} {
		w.Push("app:"+tag, "MOVED=1")
		w.Push("job:"+tag, "MODE=job", "MOVED=1")
	}
}

var everyKind = []v1alpha1.Kind{
	v1alpha1.KindStack, v1alpha1.KindAction, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases,
	v1alpha1.KindController, v1alpha1.KindContent, v1alpha1.KindCluster,
}

// lose removes the configs of some kinds that no service mounts, with a pause after each, and returns them.
func (w *world) lose(pause time.Duration, kinds ...v1alpha1.Kind) (lost []swarm.Config) {
	for _, kind := range kinds {
		for _, config := range w.configs(kind) {
			if w.RemoveConfig(w.t.Context(), config.ID) == nil {
				lost = append(lost, config)
				w.pass(pause)
			}
		}
	}
	return lost
}

func TestAnyConfigsCanBeLost(t *testing.T) {
	backwards := slices.Clone(everyKind)
	slices.Reverse(backwards)
	losses := [][]v1alpha1.Kind{
		everyKind, backwards,
		{v1alpha1.KindStack, v1alpha1.KindStatus}, {v1alpha1.KindStack, v1alpha1.KindRecord}, {v1alpha1.KindStatus, v1alpha1.KindRecord},
	}
	for _, kind := range []v1alpha1.Kind{v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindCluster} {
		losses = append(losses, []v1alpha1.Kind{kind})
	}
	losses = append(losses, []v1alpha1.Kind{v1alpha1.KindAction, v1alpha1.KindLeases, v1alpha1.KindController, v1alpha1.KindContent})
	for _, name := range slices.Sorted(maps.Keys(pasts)) {
		for _, kinds := range losses {
			for _, running := range []bool{true, false} {
				t.Run(fmt.Sprint(name, kinds, " running=", running), func(t *testing.T) {
					w := newWorld(t)
					variables, end := pasts[name](w)
					w.pass(time.Second)
					w.moveTags()
					w.Writes()

					w.faulty = slices.Contains(kinds, v1alpha1.KindController)
					if running {
						w.lose(100*time.Millisecond, kinds...)
					} else {
						w.stop()
						w.lose(0, kinds...)
						w.restart()
					}
					w.pass(2 * time.Minute)
					w.wrote()

					w.submit(wholeShop, variables...).ends(end)
					w.pass(time.Minute)
					w.wrote()
				})
			}
		}
	}
}

func TestRemovedOneShotDoesNotRunWhenTheStatusIsLostToo(t *testing.T) {
	w := newWorld(t)
	w.apply(wholeShop)
	w.must(w.RemoveService(t.Context(), "shop_migrate"))
	w.removeAll(v1alpha1.KindStatus)
	w.pass(time.Minute)
	w.Writes()

	w.apply(wholeShop, "WEB=2")
	w.wrote("update web")
}

func TestFailedMigrationIsRememberedWhenEveryConfigIsLost(t *testing.T) {
	w := newWorld(t)
	w.Push("job:crash", "MODE=crash")
	w.apply(wholeShop)
	w.submit(wholeShop, "JOB=crash").ends(client.Failed)
	w.stop()
	w.lose(0, v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus)
	w.restart()
	// This revision fails before its migration, so no Record has the spec of the one that failed.
	w.submit(wholeShop, "DB=missing", "JOB=2").ends(client.Failed)
	w.Writes()

	w.submit(wholeShop, "JOB=crash", "WEB=2").ends(client.Failed)
	if got := w.status().Message; !strings.Contains(got, "its last run failed") {
		t.Errorf("it says %q", got)
	}
	w.wrote()
}

func TestRemovalJustAfterTheStatusIsLostFailsNoRollout(t *testing.T) {
	const file = `services: {web: {image: "app:${TAG}"}}`
	for after, want := range map[time.Duration]client.RevisionState{time.Second: client.Ready, time.Hour: client.Failed} {
		t.Run(after.String(), func(t *testing.T) {
			w := newWorld(t)
			w.apply(file, "TAG=1")
			w.removeAll(v1alpha1.KindStatus)
			w.pass(after)
			revision := w.submit(file, "TAG=2")
			w.until("it is updated", func() bool { return w.status().Phase == v1alpha1.PhasePromoting })
			w.pass(time.Second)

			w.must(w.RemoveService(t.Context(), "shop_web"))
			revision.ends(want)
		})
	}
}

// stackRm does what `docker stack rm` would.
func (w *world) stackRm() {
	ctx, inStack := w.t.Context(), engine.Filter{Labels: []string{v1alpha1.LabelNamespace + "=" + stack}}
	services, _ := w.Services(ctx, inStack)
	for _, service := range services {
		w.must(w.RemoveService(ctx, service.ID))
	}
	for _, name := range w.secretNames() {
		w.must(w.RemoveSecret(ctx, name))
	}
	configs, _ := w.Configs(ctx, inStack)
	for _, config := range configs {
		w.must(w.RemoveConfig(ctx, config.ID))
	}
	networks, _ := w.Networks(ctx, inStack)
	for _, network := range networks {
		w.must(w.RemoveNetwork(ctx, network.ID))
	}
	w.Writes()
}

func TestApplyAfterStackRmWaitsForTheServices(t *testing.T) {
	for name, variables := range map[string][]string{"Correct": nil, "Report": {"DRIFT=Report"}, "adopted": {"ADOPT=true"}} {
		for _, pause := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprint(name, pause), func(t *testing.T) {
				w := newWorld(t)
				if name == "adopted" {
					w.stackDeploy(w.input(wholeShop))
				}
				w.apply(wholeShop, variables...)
				w.stackRm()
				w.pass(pause)

				w.apply(wholeShop, variables...)
				w.runs("db", 1, "app:1")
				w.runs("web", 2, "app:1")
				w.apply(wholeShop, variables...)
				w.wrote("create db", "create web")
				if revision := w.status().Revision; revision != 2 {
					t.Errorf("the one-shots that are gone have made revision %d", revision)
				}

				w.apply(wholeShop, append(variables, "JOB=2")...)
				w.wrote("create migrate")
			})
		}
	}
}

func TestApplyWaitsForAServiceThatIsBeingCreatedAgain(t *testing.T) {
	const file = `services: {web: {image: "app:1", deploy: {replicas: 2}}}`
	w := newWorld(t)
	w.apply(file)
	w.stackRm()
	w.until("web created again", func() bool { return w.has("web") })

	w.apply(file)
	w.runs("web", 2, "app:1")
	w.wrote("create web")
}

func TestMigrationThatFailsAfterEveryConfigIsLostIsRemembered(t *testing.T) {
	const file = `
		services:
		  migrate: {image: "$1", deploy: {mode: replicated-job, restart_policy: {condition: none}}}
		  web: {image: "app:$2", depends_on: [migrate]}`
	w := newWorld(t)
	w.deploy(file, "job:1", "1")
	w.store(file, "app:late", "2")
	w.until("the migration running", func() bool { return len(w.Running(stack+"_migrate")) > 0 })
	w.stop()
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord, v1alpha1.KindStatus, v1alpha1.KindLeases)
	invalid := w.store("services: {}")
	w.restart()
	invalid.await(v1alpha1.PhaseInvalid)
	w.pass(time.Minute)

	w.store(file, "app:late", "2").await(v1alpha1.PhaseFailed, "its last run failed")
	w.runs("web", 1, "app:1")
}

func TestStackThatLosesItsStatusAndTheRevisionInFlightIsNotCalledReady(t *testing.T) {
	w := newWorld(t)
	w.deploy(oneService, "1")
	second := w.store(oneService, "2")
	second.await(v1alpha1.PhasePromoting)
	w.stop()
	second.remove()
	w.removeAll(v1alpha1.KindStatus)
	w.restart()
	w.pass(time.Minute)
	w.awaitPhase(v1alpha1.PhaseOrphaned)
	w.runs("web", 2, "app:2")

	w.do(v1alpha1.VerbRollback)
	w.awaitPhase(v1alpha1.PhaseReady)
	w.runs("web", 2, "app:1")
}
