package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
	"github.com/stackop/stackop/test/release"
)

const tokenAndJobStack = `
	x-stackop: {drift: "${DRIFT:-Correct}"}
	services:
	  db:
	    image: ${PROBE}:${DB:-1}
	    volumes: [data:/data]
	    configs: [site]
	    secrets: [token]
	    deploy: {` + fastUpdate + `}
	  migrate:
	    image: ${PROBE}:${DB:-1}
	    environment: {MODE: job}
	    secrets: [token]
	    deploy: {mode: replicated-job, restart_policy: {condition: none}}
	volumes: {data: {}}
	configs: {site: {file: ./site.conf}}
	secrets: {token: {file: ./token.txt}}`

// tasklessStack has no task, so that a revision takes no time.
const tasklessStack = `services: {web: {image: "${PROBE}:${TAG:-1}", deploy: {replicas: 0}}}`

// copyIn creates a config as it was somewhere else, labels and all. It fails if the name is taken.
func copyIn(s *lab.Stack, config swarm.ConfigSpec) lab.Result {
	args := []string{"config", "create"}
	for _, key := range slices.Sorted(maps.Keys(config.Labels)) {
		args = append(args, "-l", key+"="+config.Labels[key])
	}
	return s.WithStdin(string(config.Data)).Docker(append(args, config.Name, "-")...)
}

// copiedFlags label a request as a swarm with a longer Raft log did.
func copiedFlags(s *lab.Stack, kind v1alpha1.Kind, phase v1alpha1.Phase) (flags []string) {
	for _, label := range []string{
		"kind=" + string(kind), "stack=" + s.Name, "format=1", "index=900000", "phase=" + string(phase),
		"revision=7", "record=900000", "was-ready=true",
	} {
		flags = append(flags, "-l", "stackop."+label)
	}
	return flags
}

func awaitStableRevision(s *lab.Stack, revision int) {
	s.AwaitStatus(fmt.Sprintf("revision %d is in force", revision), func(status v1alpha1.StackStatus) bool {
		return status.StableRevision == revision
	})
}

// It removes every config of its swarm, so it has one of its own. The release makes the salt.
func TestEveryConfigIsLostAndRestored(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{})
	released := release.Build(t)
	l.PushProbe(t, "1")
	l.Run(released, "install", "--replicas", "1", "--push", lab.ControllerImage).OK(t)
	s, wedged := l.NewStack(t), l.NewStack(t)
	writeContent(s, "a page", "a token")
	s.Run(released, s.ApplyArgs(tokenAndJobStack)...).OK(t)

	wedged.Deploy(tasklessStack)
	wedged.Create(wedged.Manifest(tasklessStack), copiedFlags(wedged, v1alpha1.KindStack, v1alpha1.PhaseReady)...)
	awaitStableRevision(wedged, 2)
	wedged.Run(released, wedged.ApplyArgs(tasklessStack, "TAG=2")...).Exits(t, 4)

	before := serviceStates(s)
	applyWritesNothing := func(after string) {
		t.Helper()
		s.Apply(tokenAndJobStack).OK(t)
		if diff := cmp.Diff(before, serviceStates(s)); diff != "" {
			t.Fatalf("the services changed after %s (-before +now):\n%s", after, diff)
		}
	}
	// Swarm refuses to remove what is in use.
	removeUnused := func(kind string) {
		l.Docker(append([]string{kind, "rm"}, strings.Fields(l.Docker(kind, "ls", "-q").OK(t))...)...)
	}
	l.Stackop("install").OK(t)
	awaitOnlyController(t, l, l.Binary(t))
	l.PushProbe(t, "2")
	wedged.Apply(tasklessStack, "TAG=2").OK(t)

	l.PushProbeAs(t, lab.Probe("1"), "moved")
	l.Docker("config", "rm", secrets.SaltName).OK(t)
	applyWritesNothing("the salt was lost")

	removeUnused("config")
	applyWritesNothing("every config was lost")

	backup, err := l.Engine(t).Configs(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	l.Edit(t, "service", "scale", "-d", v1alpha1.ControllerService+"=0")
	l.AwaitControllers(t, 0)
	removeUnused("config")
	removeUnused("secret")
	for _, config := range backup { // They are listed by their random IDs.
		copyIn(s, config.Spec)
	}
	l.Edit(t, "service", "scale", "-d", v1alpha1.ControllerService+"=1")
	l.AwaitControllers(t, 1)
	awaitPasses(s)
	applyWritesNothing("a restore")
}

func TestCopiedRequests(t *testing.T) {
	s := sideBySide(t)
	s.Apply(tasklessStack).OK(t)

	deletion := "apiVersion: stackop.swarm/v1alpha1\nkind: Action\nspec: {verb: delete, stack: " + s.Name + "}"
	s.Create(deletion, copiedFlags(s, v1alpha1.KindAction, v1alpha1.PhaseDeleting)...).Await(v1alpha1.PhaseRejected, "copy")

	s.Create(s.Manifest(tasklessStack, "TAG=2"), copiedFlags(s, v1alpha1.KindStack, v1alpha1.PhaseReady)...)
	awaitStableRevision(s, 2)
	if tag := lab.Tag(s.Service("web").Spec.TaskTemplate); tag != "2" {
		t.Errorf("the copy left web on the tag %s", tag)
	}
	s.Apply(tasklessStack, "TAG=3").Exits(t, 0, "Revision 3")
}

func TestAppliesThatRaceKeepTheirContent(t *testing.T) {
	s := sideBySide(t)
	const files, rounds = 40, 6
	s.AllowWrites(2*rounds*(files+1), "each round may store every file and the secret, and each is collected")
	var names []string
	var declarations strings.Builder
	for i := range files {
		names = append(names, fmt.Sprint("c", i))
		fmt.Fprintf(&declarations, "  c%d: {file: ./c%[1]d}\n", i)
	}
	const head = "x-stackop: {historyLimit: 0, rollout: {deadline: 30s}}\n"
	large := head + "services: {web: {image: '${PROBE}:1', deploy: {replicas: 0}, secrets: [token], configs: [" +
		strings.Join(names, ", ") + "]}}\nsecrets: {token: {file: ./c0}}\nconfigs:\n" + declarations.String()
	small := head + "services: {web: {image: '${PROBE}:1', deploy: {replicas: 0, labels: {round: '${ROUND}'}}}}"

	s.Apply(small, "ROUND=first").OK(t)
	for round := range rounds {
		for _, name := range names {
			// Every other round uses the content of the one before, which is being collected.
			s.Write(name, fmt.Sprint(name, " in round ", round/2))
		}
		largeArgs, smallArgs := s.ApplyArgs(large), s.ApplyArgs(small, fmt.Sprint("ROUND=", round))
		first := s.Background(t, s.Lab.Binary(t), largeArgs...)
		time.Sleep(time.Duration(round) * 10 * time.Millisecond) // The gap is the test's input.
		second := s.Background(t, s.Lab.Binary(t), smallArgs...)
		for _, result := range []lab.Result{first.Wait(), second.Wait()} {
			if result.Err() != nil {
				result.Exits(t, 4)
			}
		}
	}

	s.Apply(small, "ROUND=last").OK(t)
	s.Apply(small, "ROUND=after").OK(t)
	lab.Eventually(t, "the content has gone", func() error {
		if left := s.Configs(v1alpha1.KindContent); len(left) > 0 {
			return fmt.Errorf("%d configs are left", len(left))
		}
		return nil
	})
}

func TestRenderedSecretOutlastsAnotherDeploy(t *testing.T) {
	s := sideBySide(t)
	writeContent(s, "a page", "a token")
	idle := strings.ReplaceAll(contentStack, "image: ${PROBE}:1", "image: ${PROBE}:1\n    deploy: {replicas: 0}")
	rendered := s.Stackop("render", "-c", s.Write("idle.yml", s.Compose(idle)), s.Name)
	rendered.OK(t)
	_, command, _ := strings.Cut(rendered.Stderr, "  docker ")
	s.Docker(strings.Fields(command)...).OK(t)

	s.Write("token.txt", "another token")
	s.Apply(idle).OK(t)
	awaitPasses(s)
	s.Create(rendered.Stdout).Await(v1alpha1.PhaseReady)
}

func TestApplyAfterStackRmWaits(t *testing.T) {
	for _, drift := range []string{"DRIFT=Correct", "DRIFT=Report"} {
		t.Run(drift, func(t *testing.T) {
			// The next network gets the removed one's subnet, which a node refuses until its tasks have exited.
			s := alone(t)
			writeContent(s, "a page", "a token")
			s.Apply(tokenAndJobStack, drift).OK(t)
			s.Docker("stack", "rm", s.Name).OK(t)

			s.Apply(tokenAndJobStack, drift).Exits(t, 0, "Someone removed db")
			s.Runs("db", 1, "1")
			if s.Has("migrate") {
				t.Error("the migration was created again")
			}
		})
	}
}
