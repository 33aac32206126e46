package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

// everyKind has a service for each kind of change, named after it. The variables make the changes.
const everyKind = `
	x-quick: &quick {update_config: {monitor: 1s}}
	services:
	  unchanged: {image: "${PROBE}:1", deploy: *quick}
	  image: {image: "${PROBE}:${V}", deploy: *quick}
	  environment: {image: "${PROBE}:1", environment: {TOKEN: "hunter${V}"}, deploy: *quick}
	  config: {image: "${PROBE}:1", configs: [conf], deploy: *quick}
	  secret: {image: "${PROBE}:1", secrets: [password], deploy: *quick}
	  stateful: {image: "${PROBE}:${V}", volumes: ["data:/data"], deploy: *quick}
	  scaled: {image: "${PROBE}:1", deploy: {<<: *quick, replicas: ${V}}}
	  labelled: {image: "${PROBE}:1", deploy: {<<: *quick, labels: {release: "${V}"}}}
	  recreated: {image: "${PROBE}:1", deploy: {<<: *quick, mode: "${MODE}"}, x-stackop: {recreate: true}}
	  migration: {image: "${PROBE}:${V}", environment: {MODE: job}, deploy: {restart_policy: {condition: none}}}
	  finished: {image: "${PROBE}:1", environment: {MODE: job}, deploy: {mode: replicated-job}}
	  cron: {image: "${PROBE}:${V}", environment: {MODE: job}, deploy: {replicas: 0, restart_policy: {condition: none}}}
	  only-in-${V}: {image: "${PROBE}:1", deploy: *quick}
	volumes: {data: {}}
	configs: {conf: {file: app.conf}}
	secrets: {password: {file: password}}
	x-stackop: {prune: true, rollout: {soak: 1s}}
	`

// effect is what a revision does to one service.
type effect struct{ Created, Written, Removed, Restarted, Ran, Canary bool }

type preview struct {
	Changes []struct {
		Service, Kind, Strategy string
		Restarts, Runs          bool
	}
	Unchanged, Adopted, Pruned, Configs, Secrets []string
}

// effects needs the services that exist, since a one-shot is a Run whether or not it is new.
func (p preview) effects(existing map[string]swarm.Service) map[string]effect {
	effects := map[string]effect{}
	for _, name := range p.Unchanged {
		effects[name] = effect{Written: slices.Contains(p.Adopted, name)}
	}
	for _, name := range p.Pruned {
		effects[name] = effect{Removed: true}
	}
	for _, c := range p.Changes {
		e := effect{Restarted: c.Restarts, Ran: c.Runs, Canary: c.Strategy == "Canary"}
		_, exists := existing[c.Service]
		e.Removed = c.Kind == "Recreate"
		e.Created = c.Kind == "Create" || e.Removed || (c.Kind == "Run" && !exists)
		e.Written = !e.Created
		effects[c.Service] = e
	}
	return effects
}

// sight is one service, as the engine shows it.
type sight struct {
	service swarm.Service
	// running and completed are task IDs.
	running, completed []string
}

func look(s *lab.Stack) map[string]sight {
	sights := map[string]sight{}
	for name, service := range s.Services() {
		seen := sight{service: service}
		for _, task := range s.Tasks(name) {
			switch {
			case task.Status.State == swarm.TaskStateComplete && task.Spec.ContainerSpec != nil && slices.Contains(task.Spec.ContainerSpec.Env, "MODE=job"):
				seen.completed = append(seen.completed, task.ID)
			case task.Status.State == swarm.TaskStateRunning && task.DesiredState == swarm.TaskStateRunning:
				seen.running = append(seen.running, task.ID)
			}
		}
		sights[name] = seen
	}
	return sights
}

// written does not go by the version, which Swarm also moves by itself. Even a write that changes nothing replaces PreviousSpec.
func written(was, is swarm.Service) bool {
	return !cmp.Equal(was.Spec, is.Spec) || !cmp.Equal(was.PreviousSpec, is.PreviousSpec)
}

// observe runs apply, and works out its effects from the engine alone.
func observe(t *testing.T, s *lab.Stack, args []string) map[string]effect {
	t.Helper()
	before := look(s)
	created, opened, e := make(chan string, 1000), make(chan struct{}), s.Lab.Engine(t)
	go func() {
		_ = e.Events(t.Context(), func() { close(opened) }, func(event engine.Event) {
			if name, ours := strings.CutPrefix(event.Name, s.Name+"_"); ours && event.Type == engine.TypeService && event.Action == engine.Created {
				created <- name
			}
		})
	}()
	<-opened
	s.Stackop(args...).OK(t)
	after := look(s)
	var canaries []string
	for len(created) > 0 {
		canaries = append(canaries, <-created)
	}

	missing := func(some, from []string) bool {
		return slices.ContainsFunc(some, func(id string) bool { return !slices.Contains(from, id) })
	}
	effects := map[string]effect{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		was, is := before[name], after[name]
		same := was.service.ID == is.service.ID
		effects[name] = effect{
			Created:   !same && is.service.ID != "",
			Removed:   !same && was.service.ID != "",
			Written:   same && written(was.service, is.service),
			Restarted: is.service.ID != "" && missing(was.running, is.running),
			Ran:       missing(is.completed, was.completed),
			Canary:    slices.Contains(canaries, name+"-canary"),
		}
	}
	return effects
}

// planThenApply fails the test unless apply does what plan said, and leaves nothing more to do.
func planThenApply(t *testing.T, s *lab.Stack, args []string) preview {
	t.Helper()
	stored := len(s.Configs(v1alpha1.KindContent)) + len(s.Configs(v1alpha1.KindStack))
	planned := s.Stackop(as("plan", args, "-o", "json", "--detailed-exitcode")...).Exits(t, 2)
	lacks(t, planned, "hunter")
	if now := len(s.Configs(v1alpha1.KindContent)) + len(s.Configs(v1alpha1.KindStack)); now != stored {
		t.Errorf("plan stored %d configs", now-stored)
	}
	predicted := decode[preview](t, planned)
	effects := predicted.effects(s.Services())
	if diff := cmp.Diff(effects, observe(t, s, args)); diff != "" {
		t.Errorf("(-planned +done)\n%s", diff)
	}
	s.Stackop(as("plan", args, "--detailed-exitcode")...).Exits(t, 0, "No changes")
	return predicted
}

func TestPlanPredictsApply(t *testing.T) {
	s := newStack(t)
	version := func(v int, mode string) []string {
		s.Write("app.conf", fmt.Sprint("release ", v))
		s.Write("password", fmt.Sprint("swordfish", v))
		return s.ApplyArgs(everyKind, fmt.Sprint("V=", v), "MODE="+mode)
	}
	planThenApply(t, s, version(1, "replicated"))

	second := version(2, "global")
	lacks(t, s.Stackop(as("plan", second, "--show-env")...).Exits(t, 0, "hunter1 -> hunter2"), "swordfish")
	existing := s.Services()
	predicted := planThenApply(t, s, second)

	byCanary := effect{Written: true, Restarted: true, Canary: true}
	if diff := cmp.Diff(map[string]effect{
		"unchanged": {}, "finished": {},
		"image": byCanary, "environment": byCanary, "config": byCanary, "secret": byCanary,
		"stateful": {Written: true, Restarted: true},
		"scaled":   {Written: true}, "labelled": {Written: true}, "cron": {Written: true},
		"recreated": {Created: true, Removed: true, Restarted: true, Canary: true},
		"migration": {Written: true, Ran: true},
		"only-in-1": {Removed: true}, "only-in-2": {Created: true},
	}, predicted.effects(existing)); diff != "" {
		t.Errorf("(-want +planned)\n%s", diff)
	}
	for kind, names := range map[string][]string{"config": predicted.Configs, "secret": predicted.Secrets} {
		if len(names) != 1 {
			t.Fatalf("planned the %ss %v, want one", kind, names)
		}
		s.Docker(kind, "inspect", names[0]).OK(t)
	}
}

// The way in and the way out: neither restarts a task.
func TestAdoptThenExport(t *testing.T) {
	s := newStack(t)
	s.Write("app.conf", "one")
	s.Write("password", "swordfish")
	const file = `
		services:
		  web:
		    image: ${PROBE}:${TAG:-1}
		    environment: {PRICE: "$$5"}
		    configs: [conf]
		    deploy: {update_config: {monitor: 1s}}
		  db: {image: "${PROBE}:1", secrets: [password], volumes: ["data:/data"]}
		volumes: {data: {}}
		configs: {conf: {file: app.conf}}
		secrets: {password: {file: password}}
		`
	s.Docker("stack", "deploy", "-c", s.Write("stock.yml", s.Expand(file)), s.Name).OK(t)
	s.AwaitRunning("web", 1)
	s.AwaitRunning("db", 1)
	mark := s.Mark()
	if adopted := planThenApply(t, s, as("apply", s.ApplyArgs(file), "--adopt")).Adopted; len(adopted) != 2 {
		t.Errorf("adopted %v", adopted)
	}
	mark.SameTasks()

	s.Write("app.conf", "two")
	s.Apply(file, "TAG=2").OK(t)
	mark, before := s.Mark(), s.Services()
	exported := s.Write("exported.yml", s.Stackop("export", s.Name).OK(t))
	if services := decode[struct{ Services map[string]any }](t, s.Stackop("export", "-o", "json", s.Name)).Services; len(services) != 2 {
		t.Errorf("the JSON has %v", services)
	}
	// The hold stands in for uninstall, which the other tests could not share a lab with.
	s.Stackop("hold", s.Name).OK(t)
	s.Docker("stack", "deploy", "--detach=false", "-c", exported, s.Name).OK(t)
	mark.SameTasks()
	for name, service := range s.Services() {
		if !written(before[name], service) {
			t.Errorf("docker stack deploy did not write to %s", name)
		}
	}
	s.Stackop("release", s.Name).OK(t)
}
