package stack_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/internal/swarm/engine"
)

var (
	errRateLimit  = engine.NewError(engine.ErrUnknownOutcome, "toomanyrequests: You have reached your pull rate limit")
	errNoManifest = engine.NewError(engine.ErrNotFound, "manifest unknown")
)

const always = -1

// moodyRegistry counts the lookups, and answers the next few with an error.
type moodyRegistry struct {
	engine.Engine
	asked, failures int
	err             error
}

func (r *moodyRegistry) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	if r.asked++; r.failures != 0 {
		r.failures--
		return engine.Image{}, r.err
	}
	return r.Engine.ResolveImage(ctx, reference, auth)
}

func (r *moodyRegistry) fail(err error, times int) { r.asked, r.err, r.failures = 0, err, times }

func (w *world) moodyRegistry() *moodyRegistry {
	r := &moodyRegistry{Engine: w.engine}
	w.engine = r
	w.restart()
	return r
}

func (w *world) isPinned(service string, want bool) {
	w.t.Helper()
	live, _ := w.Service(stack + "_" + service)
	if image := live.Spec.TaskTemplate.ContainerSpec.Image; strings.Contains(image, "@") != want {
		w.t.Errorf("%s has the image %s; want it pinned: %t", service, image, want)
	}
}

func (w *world) neverWarns(words string) {
	w.t.Helper()
	if warnings := strings.Join(w.status().Warnings, "\n"); strings.Contains(warnings, words) {
		w.t.Errorf("the status warns of %q: %s", words, warnings)
	}
}

const webAndMigration = `
	services:
	  migrate: {image: "job:1", deploy: {restart_policy: {condition: none}}}
	  web: {image: "app:1", depends_on: [migrate], $1}
	  other: {image: "app:$2"}`

const webOfImage = `
	services:
	  web: {image: "$1", environment: {N: "$2"}}`

func TestBusyRegistryIsAskedAgain(t *testing.T) {
	w := newWorld(t)
	registry := w.moodyRegistry()
	registry.fail(errRateLimit, 2)

	w.deploy(webOfImage, "app:1", "1")

	w.isPinned("web", true)
	w.neverWarns("toomanyrequests")
}

func TestRegistryThatStaysBusyIsNotHammered(t *testing.T) {
	const images = 20
	w := newWorld(t)
	file := "services:"
	for i := range images {
		w.Push(fmt.Sprint("many:", i))
		file += fmt.Sprintf("\n  s%d: {image: 'many:%[1]d', deploy: {replicas: 0}}", i)
	}
	registry := w.moodyRegistry()
	registry.fail(errRateLimit, always)
	w.Writes()

	revision := w.store(file)
	w.until("two more questions", func() bool { return registry.asked >= images+2 })
	for _, write := range w.Writes() {
		if write.Name != fmt.Sprint("m", w.serial) && !strings.HasPrefix(write.Name, v1alpha1.ControllerNamePrefix) {
			t.Errorf("%s was written during the wait", write.Name)
		}
	}
	revision.await(v1alpha1.PhaseReady)

	w.warns("deploys by tag", "toomanyrequests")
	if registry.asked > images+5 {
		t.Errorf("asked %d times about %d images", registry.asked, images)
	}
}

func TestLastingAnswerIsNotWaitedOut(t *testing.T) {
	for name, err := range map[string]error{
		"missing":  errNoManifest,
		"denied":   engine.NewError(engine.ErrRefused, "denied: no"),
		"no route": engine.WrapError(engine.ErrUnknownOutcome, "network is unreachable", engine.ErrNoRegistry),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			registry := w.moodyRegistry()
			registry.fail(err, always)

			w.deploy(webOfImage, "app:1", "1")

			w.warns("deploys by tag", err.Error())
			if registry.asked != 1 {
				t.Errorf("asked %d times", registry.asked)
			}
		})
	}
}

func TestActionDoesNotWaitForARegistry(t *testing.T) {
	w := newWorld(t)
	registry := w.moodyRegistry()
	w.deploy(webOfImage, "app:1", "1")
	registry.fail(errRateLimit, always)
	w.store(webOfImage, "app:2", "1")
	w.until("a question", func() bool { return registry.asked > 0 })

	w.do(v1alpha1.VerbHold)

	if registry.asked > 2 {
		t.Errorf("the hold waited for %d questions", registry.asked)
	}
}

func TestImageIsPinnedLateOnlyWithARestartThatIsDue(t *testing.T) {
	w := newWorld(t)
	registry := w.moodyRegistry()
	registry.fail(errRateLimit, always)
	w.deploy(webAndMigration, "", "2")
	w.warns("web: app:1 has no digest", "toomanyrequests")

	registry.fail(errors.New("a newer reason"), always)
	w.deploy(webAndMigration, "", "2")
	w.warns("web: app:1 has no digest", "a newer reason")
	w.neverWarns("toomanyrequests")

	registry.fail(nil, 0)
	w.store(webAndMigration, "", "3").await(v1alpha1.PhaseReady)
	w.wrote("update other")
	w.warns("web: app:1 runs by tag")
	w.neverWarns("a newer reason")

	tasks := w.Running("shop_web")
	for _, harmless := range []string{"deploy: {labels: {a: b}}", "deploy: {placement: {constraints: [node.role==manager]}}"} {
		w.deploy(webAndMigration, harmless, "3")
		w.isPinned("web", false)
	}
	if now := w.Running("shop_web"); now[0].ID != tasks[0].ID {
		t.Error("web was restarted")
	}

	w.store(webAndMigration, "environment: {A: b}", "3").await(v1alpha1.PhaseReady)
	w.wrote("update web")
	w.isPinned("web", true)
	w.isPinned("migrate", false)
	w.neverWarns("by tag")
}

func TestRollbackRepeatsNoOldWarning(t *testing.T) {
	w := newWorld(t)
	registry := w.moodyRegistry()
	registry.fail(errRateLimit, always)
	w.deploy(webOfImage, "app:1", "1")
	registry.fail(nil, 0)
	w.deploy(webOfImage, "app:2", "1")

	w.do(v1alpha1.VerbRollback)

	w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
	w.neverWarns("toomanyrequests")
}

func TestDigestThatTheRegistryLacksIsNamed(t *testing.T) {
	w := newWorld(t)
	w.deploy(webOfImage, "app:1", "1")
	image := "app@sha256:" + strings.Repeat("0", 64)

	preview, err := dryrun.Run(t.Context(), w.Swarm, dryrun.Proposal{
		Stack: stack, Manifest: fmt.Appendf(nil, "services: {web: {image: %q}}", image),
	})
	w.must(err)
	w.says(strings.Join(preview.Warnings, "\n"), image, "not offered by its registry", "manifest unknown")

	w.store(webOfImage, image, "1").await(v1alpha1.PhaseFailed, "manifest unknown")
	w.warns(image, "not offered by its registry")
	w.wrote()
}

func TestDigestIsAskedAboutOnceAndChangesNoSpec(t *testing.T) {
	w := newWorld(t)
	registry := w.moodyRegistry()
	image := "app@" + w.Push("app:1")

	w.deploy(webOfImage, image, "1")
	w.deploy(webOfImage, image, "2")

	live, _ := w.Service("shop_web")
	if task := live.Spec.TaskTemplate; task.ContainerSpec.Image != image || (task.Placement != nil && len(task.Placement.Platforms) > 0) {
		t.Errorf("the image is %s, and the placement %+v", task.ContainerSpec.Image, task.Placement)
	}
	if registry.asked != 1 {
		t.Errorf("asked %d times", registry.asked)
	}

	registry.fail(errRateLimit, always)
	w.deploy(webOfImage, "app@"+w.Push("app:2"), "2")
	w.neverWarns("registry")
}

func TestRollbackAsksWhetherItsDigestIsStillThere(t *testing.T) {
	w := newWorld(t)
	registry := w.moodyRegistry()
	w.deploy(webOfImage, "app:1", "1")
	w.deploy(webOfImage, "app:2", "1")
	registry.fail(errNoManifest, always)

	w.do(v1alpha1.VerbRollback)

	// The nodes have the image, so the rollback succeeds.
	w.until("the rollback", func() bool { return w.status().StableRevision == 3 })
	w.warns("app:1@sha256:", "not offered by its registry", "manifest unknown")

	registry.fail(nil, 0)
	w.Writes()
	w.store(webOfImage, "app:1", "1").await(v1alpha1.PhaseReady)
	w.wrote()
	w.neverWarns("not offered")
}
