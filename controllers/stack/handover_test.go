package stack_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// renamed has a service $1 on image $2, with the settings $3, beside web on image $4. $5 is spec.prune.
const renamed = `
	x-stackop: {prune: $5, rollout: {soak: 5s, deadline: 1m}}
	volumes: {data: {}}
	services:
	  $1: {image: "$2", stop_grace_period: 2m, $3}
	  web: {image: "app:$4"}`

var exclusiveThings = map[string]string{
	"volume":       "environment: {HAS: data, DRAIN: 85s}, volumes: [data:/data]",
	"bind path":    "environment: {HAS: data, DRAIN: 5s}, volumes: [/srv/data:/data]",
	"ingress port": "environment: {HAS: 80, DRAIN: 5s}, ports: [80:8080]",
	"host port":    "environment: {HAS: 80, DRAIN: 5s}, ports: [{published: 80, target: 8080, mode: host}]",
	"global":       "environment: {HAS: data, DRAIN: 5s}, volumes: [data:/data], deploy: {mode: global, placement: {constraints: [node.hostname==n2]}}",
}

func forEachThing(t *testing.T, test func(w *world, thing string)) {
	for name, thing := range exclusiveThings {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.neverTogether()
			w.deploy(renamed, "db", "app:1", thing, "1", "false")
			test(w, thing)
		})
	}
}

func (w *world) awaitGone(service string) {
	w.t.Helper()
	w.until(service+" gone", func() bool { return !w.has(service) })
}

func TestRenameHandsOverAndRollsBack(t *testing.T) {
	forEachThing(t, func(w *world, thing string) {
		preview := w.preview(renamed, "postgres", "app:1", thing, "1", "true")
		w.says(notes(preview), "from db: db is stopped first", "2m0s")
		if !slices.Equal(preview.Stopped, []string{"db"}) || !preview.Changes[0].Restarts {
			w.t.Errorf("the preview hides the stop: %+v", preview)
		}

		w.store(renamed, "postgres", "app:1", thing, "1", "true").await(v1alpha1.PhaseReady)
		w.awaitGone("db")
		w.runs("postgres", 1, "app:1")
		w.wrote("update db", "create postgres", "remove db")

		// The first revision did not ask for pruning, and a rollback has no way to.
		w.do(v1alpha1.VerbRollback)
		w.awaitGone("postgres")
		w.awaitPhase(v1alpha1.PhaseReady)
		w.runs("db", 1, "app:1")
	})
}

func TestRenameKeepsTheDigestOfAMovedTag(t *testing.T) {
	w := newWorld(t)
	w.deploy(renamed, "db", "app:3", volume, "1", "false")
	w.Push("app:3", "MODE=crash")
	w.store(renamed, "postgres", "app:3", volume, "1", "true").await(v1alpha1.PhaseReady)
}

func TestRenameWithoutPruneWritesNothing(t *testing.T) {
	forEachThing(t, func(w *world, thing string) {
		w.says(w.preview(renamed, "postgres", "app:1", thing, "2", "false").Refusal, "--prune")
		w.store(renamed, "postgres", "app:1", thing, "2", "false").await(v1alpha1.PhaseFailed, "db has", "--prune")
		w.wrote()
	})
}

func TestFailedRenameLeavesTheGiverRunning(t *testing.T) {
	for _, image := range []string{"app:crash", "app:absent"} {
		t.Run(image, func(t *testing.T) {
			forEachThing(t, func(w *world, thing string) {
				before := w.taskIDs("db")
				w.store(renamed, "postgres", image, thing, "1", "true").await(v1alpha1.PhaseFailed, "postgres")
				w.runs("db", 1, "app:1")
				// Only a crash on a volume cannot be found out beforehand.
				if knowable := image == "app:absent" || !strings.Contains(thing, "data"); knowable && w.taskIDs("db") != before {
					w.t.Error("db was restarted")
				}
				w.pass(time.Minute)
				w.runs("postgres", 0, "")

				w.store(renamed, "db", "app:1", thing, "1", "false").await(v1alpha1.PhaseReady)
				w.awaitGone("postgres")
				w.store(renamed, "postgres", "app:2", thing, "1", "true").await(v1alpha1.PhaseReady)
			})
		})
	}
}

func TestRenameIsUndoneWhenAnotherServiceFails(t *testing.T) {
	forEachThing(t, func(w *world, thing string) {
		w.store(renamed, "postgres", "app:1", thing, "crash", "true").await(v1alpha1.PhaseFailed, "Put back: db", "Stopped: postgres")
		w.runs("db", 1, "app:1")
		w.runs("postgres", 0, "")

		w.store(renamed, "postgres", "app:1", thing, "2", "true").await(v1alpha1.PhaseReady)
		w.runs("postgres", 1, "app:1")
	})
}

func TestDataIsNotHandedBackToAnOlderImage(t *testing.T) {
	w, thing := newWorld(t), exclusiveThings["bind path"]
	w.neverTogether()
	w.deploy(renamed, "db", "app:1", thing, "1", "false")
	w.store(renamed, "postgres", "app:2", thing, "crash", "true").await(v1alpha1.PhaseFailed, "Stopped: db", "may have migrated")
	w.pass(time.Minute)
	w.runs("postgres", 1, "app:2")
	w.runs("db", 0, "")
	w.says(w.status().Services["db"].Summary, "Stopped", "postgres has path /srv/data")

	live, _ := w.Service("shop_postgres")
	w.must(w.RemoveService(t.Context(), live.ID))
	w.until("db back", func() bool { return w.taskIDs("db") != "" })
}

// Each disturbance comes at each moment of a rename.
func TestRenameSurvives(t *testing.T) {
	const thing = "environment: {HAS: data 80, DRAIN: 4s}, volumes: [data:/data], ports: [80:8080]"
	for name, c := range map[string]struct {
		disturb func(*world)
		left    string
	}{
		"an abort":      {func(w *world) { w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort}) }, "db"},
		"a takeover":    {(*world).restart, "postgres"},
		"a lost Status": {func(w *world) { w.removeAll(v1alpha1.KindStatus, v1alpha1.KindRecord) }, "postgres"},
		"a lost Status and an abort": {func(w *world) {
			w.removeAll(v1alpha1.KindStatus)
			w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
		}, "db"},
		"the old name":  {func(w *world) { w.store(renamed, "db", "app:1", thing, "1", "true") }, "db"},
		"a third name":  {func(w *world) { w.store(renamed, "pg", "app:1", thing, "1", "true") }, "pg"},
		"a bad version": {func(w *world) { w.store(renamed, "pg", "app:crash", thing, "1", "true") }, "db"},
	} {
		for moment := 100 * time.Millisecond; moment < 20*time.Second; moment += 1900 * time.Millisecond {
			t.Run(fmt.Sprint(name, " at ", moment), func(t *testing.T) {
				w := newWorld(t)
				w.neverTogether()
				w.deploy(renamed, "db", "app:1", thing, "1", "false")
				w.store(renamed, "postgres", "app:1", thing, "2", "true")
				w.pass(moment)
				c.disturb(w)
				w.pass(90 * time.Second)
				for _, name := range []string{"db", "postgres", "pg"} {
					if runs := w.taskIDs(name) != ""; runs != (name == c.left) {
						t.Errorf("%s runs: %t; the stack is %s: %s", name, runs, w.status().Phase, w.status().Message)
					}
				}
			})
		}
	}
}

func TestRenameThatLosesEveryConfigLeavesOneRunning(t *testing.T) {
	const thing = "environment: {HAS: data 80, DRAIN: 4s}, volumes: [data:/data], ports: [80:8080]"
	for moment := 100 * time.Millisecond; moment < 20*time.Second; moment += 1900 * time.Millisecond {
		t.Run(moment.String(), func(t *testing.T) {
			w := newWorld(t)
			w.neverTogether()
			w.deploy(renamed, "db", "app:1", thing, "1", "false")
			w.store(renamed, "postgres", "app:1", thing, "2", "true")
			w.pass(moment)
			w.removeAll(v1alpha1.KindStatus, v1alpha1.KindLeases, v1alpha1.KindStack, v1alpha1.KindRecord)
			w.pass(time.Minute)
			if (w.taskIDs("db") == "") == (w.taskIDs("postgres") == "") {
				t.Errorf("db runs %q, and postgres %q", w.taskIDs("db"), w.taskIDs("postgres"))
			}

			w.store(renamed, "postgres", "app:1", thing, "2", "true").await(v1alpha1.PhaseReady)
			w.awaitGone("db")
			w.runs("postgres", 1, "app:1")
		})
	}
}

const twoServices = `
	x-stackop: {rollout: {soak: 5s, deadline: 1m}}
	volumes: {data: {}}
	services:
	  a: {image: "app:$3", $1}
	  b: {image: "app:$4", $2}`

const (
	port80   = "environment: {HAS: 80, DRAIN: 3s}, ports: [80:8080]"
	port81   = "environment: {HAS: 81, DRAIN: 3s}, ports: [81:8080]"
	volume   = "environment: {HAS: data, DRAIN: 3s}, volumes: [data:/data]"
	nothing  = "environment: {HAS: ''}"
	afterA   = ", depends_on: [a]"
	afterB   = ", depends_on: [b]"
	replicas = ", deploy: {replicas: 3}"
)

func TestServicesThatStayHandOver(t *testing.T) {
	for name, c := range map[string]struct{ a, b, nextA, nextB, note string }{
		"a port moves":                   {port80 + replicas, nothing, nothing + replicas, port80, "a is updated first"},
		"a volume moves":                 {volume, nothing, nothing, volume, "a is updated first"},
		"it moves the other way":         {nothing, volume, volume, nothing, "b is updated first"},
		"ports are swapped":              {port80, port81, port81, port80, "a is stopped first"},
		"a port and a volume are":        {port80, volume, volume, port80, "b is stopped first"},
		"the taker depends on the giver": {port80, nothing, nothing, port80 + afterA, "a is updated first"},
		"the giver depends on the taker": {volume, nothing, nothing + afterB, volume, "a is stopped first"},
		"the giver only reads":           {volume, nothing, nothing + ", volumes: [data:/data:ro]", volume, "a is updated first"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.neverTogether()
			w.deploy(twoServices, c.a, c.b, "1", "1")
			w.says(notes(w.preview(twoServices, c.nextA, c.nextB, "1", "1")), c.note)
			tasks := func(settings string) int { return 1 + 2*strings.Count(settings, replicas) }

			// Whichever of the two fails, both are as they were.
			for _, images := range [][2]string{{"1", "crash"}, {"crash", "1"}} {
				w.store(twoServices, c.nextA, c.nextB, images[0], images[1]).await(v1alpha1.PhaseFailed)
				w.runs("a", tasks(c.a), "app:1")
				w.runs("b", 1, "app:1")
				if changes := w.preview(twoServices, c.a, c.b, "1", "1").Changes; len(changes) > 0 {
					t.Fatalf("after %s not all is back: %+v", w.status().Message, changes)
				}
			}

			w.store(twoServices, c.nextA, c.nextB, "2", "2").await(v1alpha1.PhaseReady)
			w.runs("a", tasks(c.nextA), "app:2")
			w.runs("b", 1, "app:2")
		})
	}
}

func TestMissingImageOfALaterTakerCostsTheGiverNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy(twoServices, volume, nothing, "1", "1")
	w.store(twoServices, nothing, volume+afterA, "1", "absent").await(v1alpha1.PhaseFailed, "app:absent")
	w.wrote()
}

func TestSharingOnPurposeIsNoHandover(t *testing.T) {
	w := newWorld(t)
	w.deploy(twoServices, volume, nothing, "1", "1")
	w.store(twoServices, volume, volume, "1", "1").await(v1alpha1.PhaseReady)
	w.wrote("update b")
}

func TestGiverKeepsWhatOthersOwnWhenItComesBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(renamed, "db", "app:1", port80, "1", "false")
	w.edit("db", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas, s.Labels["tool"] = new(uint64(3)), "kept" })
	w.store(renamed, "postgres", "app:1", port80, "crash", "true").await(v1alpha1.PhaseFailed, "Put back: db")
	w.runs("db", 3, "app:1")
	if live, _ := w.Service("shop_db"); live.Spec.Labels["tool"] != "kept" || len(live.Spec.EndpointSpec.Ports) != 1 {
		t.Errorf("db came back as %+v", live.Spec)
	}
}

// evicting shows each draining task as a manager does that has found its node not to fit: rejected, at once.
type evicting struct{ engine.Engine }

func (e evicting) Tasks(ctx context.Context, filter engine.Filter) ([]swarm.Task, error) {
	tasks, err := e.Engine.Tasks(ctx, filter)
	for i, task := range tasks {
		if task.DesiredState == swarm.TaskStateShutdown && task.Status.ContainerStatus != nil && has(task) != "" {
			tasks[i].Status.State, tasks[i].Status.Err = swarm.TaskStateRejected, "assigned node no longer meets constraints"
		}
	}
	return tasks, err
}

func TestGiverThatReadsAsRejectedGetsItsGracePeriod(t *testing.T) {
	w, thing := newWorld(t), exclusiveThings["volume"]
	w.engine = evicting{w.engine}
	w.restart()
	w.neverTogether()
	w.deploy(renamed, "db", "app:1", thing, "1", "false")
	w.store(renamed, "postgres", "app:1", thing, "1", "true").await(v1alpha1.PhaseReady)
}

func TestHeldGiverIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	w.deploy(renamed, "db", "app:1", volume, "1", "false")
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold, Service: "db"}).await(v1alpha1.PhaseDone)
	revision := w.store(renamed, "postgres", "app:1", volume, "1", "true")
	w.pass(10 * time.Minute)
	w.awaitPhase(v1alpha1.PhaseProgressing, "waiting for db to let go", "a person holds it")
	w.wrote()
	w.do(v1alpha1.VerbRelease)
	revision.await(v1alpha1.PhaseReady)
}

func TestOneShotsInAHandover(t *testing.T) {
	const once = volume + ", deploy: {restart_policy: {condition: none}}"
	t.Run("a finished one holds nothing, and is not written to", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(renamed, "copy", "job:1", once, "1", "false")
		w.store(renamed, "db", "app:1", volume, "1", "false").await(v1alpha1.PhaseReady)
		w.wrote("create db")
	})
	t.Run("one that takes a volume waits, and gives it back", func(t *testing.T) {
		w := newWorld(t)
		w.neverTogether()
		w.deploy(renamed, "db", "app:1", volume, "1", "false")
		w.store(renamed, "copy", "job:slow", once, "1", "true")
		w.until("the run", func() bool { return w.taskIDs("copy") != "" })
		w.do(v1alpha1.VerbAbort)
		w.awaitPhase(v1alpha1.PhaseFailed, "Put back: db")
		w.runs("db", 1, "app:1")
	})
}

func TestServiceThatIsNotOursIsNeverStopped(t *testing.T) {
	w := newWorld(t)
	w.deploy(twoServices, nothing, nothing, "1", "1")
	live, _ := w.Service("shop_a")
	foreign := swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: "shop_old", Labels: map[string]string{v1alpha1.LabelNamespace: stack}},
		TaskTemplate: live.Spec.TaskTemplate, EndpointSpec: &swarm.EndpointSpec{Ports: []swarm.PortConfig{{PublishedPort: 80}}},
	}
	_, err := w.CreateService(t.Context(), foreign, "")
	w.must(err)
	w.Writes()
	w.store(twoServices, port80, nothing, "1", "1").await(v1alpha1.PhaseFailed, "old has port 80/tcp", "not ours")
	w.wrote()
}

func TestAGiverThatIsDroppedInMidUpdateHoldsNobodyUp(t *testing.T) {
	w := newWorld(t)
	w.deploy("services: {web: {image: 'app:1'}, api: {image: 'app:1', ports: ['8001:80']}}")
	w.store("services: {web: {image: 'app:1'}, api: {image: 'app:2', ports: ['8002:80']}}")
	w.until("api is being watched", func() bool { return w.status().Services["api"].Watch != nil })
	w.deploy("services: {web: {image: 'app:1', ports: ['8001:80']}}")
	w.runs("api", 1, "app:2")
}

func TestStoppedGiverThatWasOnceCreatedAgainHoldsNobodyUp(t *testing.T) {
	w := newWorld(t)
	const thing = "environment: {DRAIN: 5s}, volumes: [data:/data], ports: [80:8080]"
	w.deploy(renamed, "db", "app:1", thing, "1", "true")
	w.must(w.RemoveService(t.Context(), "shop_db"))
	w.awaitRunning("db", 1)
	w.store(renamed, "postgres", "app:1", thing, "2", "true")
	w.awaitRunning("postgres", 1)
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	w.until("postgres stopped", func() bool { return strings.HasPrefix(w.status().Services["postgres"].Summary, "Stopped") })
	w.store(renamed, "postgres", "app:2", thing, "2", "true").await(v1alpha1.PhaseReady)
	w.runs("postgres", 1, "app:2")
}

func TestTakerWaitsForAGiverThatWaitsForARemovedServicesTask(t *testing.T) {
	const file = `
	x-stackop: {rollout: {soak: 5s, deadline: 30s}}
	services:
	  slow: {image: "app:1", stop_grace_period: 10m, environment: {DRAIN: 5m}}
	  web: {image: "app:1", ports: ["$1:80"]}
	  api: {image: "app:1", ports: [$2]}`
	w := newWorld(t)
	w.deploy(file, "8001", "")
	w.must(w.RemoveService(t.Context(), "shop_slow"))
	w.deploy(strings.Replace(file, "slow: {", "#", 1), "8002", "8001:80")
	w.runs("api", 1, "app:1")
}

func TestCreateThatLandsAfterARenameIsStopped(t *testing.T) {
	w := newWorld(t)
	thing := exclusiveThings["volume"]
	w.deploy(renamed, "db", "app:1", thing, "1", "true")
	late, _ := w.Service(stack + "_db")
	w.deploy(renamed, "pg", "app:1", thing, "1", "true")
	w.awaitGone("db")
	w.deploy(renamed, "pg", "app:1", thing, "1", "false")

	_, err := w.CreateService(t.Context(), late.Spec, "")
	w.must(err)
	w.awaitGone("db")
	w.runs("pg", 1, "app:1")
	w.wrote("create db", "update db", "remove db")
}

func TestNewServiceIsNotTakenToHoldAPortOfItsEarlierRevisions(t *testing.T) {
	w := newWorld(t)
	w.deploy(`services: {web: {image: "app:1", ports: [80:8080], environment: {DRAIN: 5s}}}`)
	w.stop()
	w.must(w.RemoveService(t.Context(), stack+"_web"))
	w.store(`
	services:
	  web: {image: "app:1", deploy: {update_config: {monitor: 10m}}}
	  api: {image: "app:1", ports: [80:8080]}`)
	w.engine, w.faulty = &losesOneCreate{Engine: w.engine, name: "shop_api"}, true
	w.restart()
	w.pass(time.Minute)
	w.runs("api", 1, "app:1")
}

type losesOneCreate struct {
	engine.Engine
	name string
}

func (l *losesOneCreate) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	if spec.Name == l.name {
		l.name = ""
		return "", engine.ErrUnknownOutcome
	}
	return l.Engine.CreateService(ctx, spec, auth)
}

func TestPortsAreSwappedPastAPausedUpdate(t *testing.T) {
	const slowly = ", deploy: {replicas: 3, update_config: {delay: 30s, monitor: 20s}}"
	w := newWorld(t)
	w.neverTogether()
	w.deploy(twoServices, port81+slowly, port80, "1", "1")
	w.store(twoServices, nothing+slowly, port80, "2", "1")
	isNew := func(task swarm.Task) bool { return strings.HasPrefix(task.Spec.ContainerSpec.Image, "app:2") }
	w.until("a new task", func() bool { return slices.ContainsFunc(w.Running("shop_a"), isNew) })
	swap := w.store(twoServices, port80+slowly, port81, "3", "2")
	swap.await(v1alpha1.PhaseCanary)
	tasks := w.Running("shop_a")
	w.KillTask(tasks[slices.IndexFunc(tasks, isNew)].ID)
	swap.await(v1alpha1.PhaseReady)
}
