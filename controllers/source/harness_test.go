package source_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr/funcr"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers"
	controller "github.com/stackop/stackop/controllers/source"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/cache"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
	"github.com/stackop/stackop/test/virtual"
)

const (
	repository = "https://git.example/ops/infra.git"
	interval   = 10 * time.Second
)

// world is one replica on a model swarm, with git and a forge in memory.
type world struct {
	*model.Swarm
	t         *testing.T
	scheduler *virtual.Scheduler
	git       *model.Git
	key       *age.X25519Identity
	keyring   *secrets.Keyring
	cache     *cache.Cache

	// requests counts those to git by kind. statuses and notifications are what has been delivered.
	requests      map[string]int
	statuses      []forge.Status
	notifications []v1alpha1.Notification
	log           strings.Builder
	// gitFault, forgeFault and createFault are nil, or decide how a call ends. They may block.
	gitFault    func(ctx context.Context, url, request string) error
	forgeFault  func(context.Context, forge.Status) error
	createFault func(spec swarm.ConfigSpec, create func() (string, error)) (string, error)

	// missed is nil, or says which events the replica does not get.
	missed func(engine.Event) bool

	stop   func()
	serial int
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{Swarm: model.New(model.Options{Managers: 3}), t: t, requests: map[string]int{}, stop: func() {}}
	for _, tag := range []string{"1", "2", "3"} {
		w.Push("app:" + tag)
		w.Push("job:"+tag, "MODE=job", "AFTER=2s")
	}
	w.Push("app:crash", "MODE=crash")
	w.scheduler = virtual.New(w.Swarm)
	w.git = &model.Git{Before: func(ctx context.Context, url, request string) error {
		w.requests[request]++
		w.scheduler.Sleep(20 * time.Millisecond)
		if w.gitFault != nil {
			return w.gitFault(ctx, url, request)
		}
		return nil
	}}
	w.newKey()
	w.restart()
	t.Cleanup(func() { w.stop() })
	return w
}

// newKey gives the next replica a key, and the swarm its public half.
func (w *world) newKey() {
	var err error
	w.key, err = age.GenerateX25519Identity()
	w.must(err)
	dir := w.t.TempDir()
	w.must(os.WriteFile(filepath.Join(dir, secrets.KeyTarget), []byte(w.key.String()), 0o600))
	w.keyring, err = secrets.LoadKeyring(dir)
	w.must(err)
	if old, err := w.Config(w.t.Context(), secrets.KeyName); err == nil {
		w.must(w.RemoveConfig(w.t.Context(), old.ID))
	}
	w.createNamed(secrets.KeyName, w.key.Recipient().String(), store.Stamp(nil, v1alpha1.KindCluster, ""))
}

// seal returns a sealed value as a YAML string.
func (w *world) seal(value string) string {
	sealer, err := secrets.NewSealer(w.t.Context(), w.Swarm, nil)
	w.must(err)
	sealed, err := sealer.Seal([]byte(value))
	w.must(err)
	return fmt.Sprintf("%q", sealed)
}

type connection struct {
	engine.Engine
	w *world
}

func (c connection) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	create := func() (string, error) { return c.Engine.CreateConfig(ctx, spec) }
	if c.w.createFault != nil && spec.Labels[v1alpha1.LabelKind] == string(v1alpha1.KindStack) {
		return c.w.createFault(spec, create)
	}
	return create()
}

func (c connection) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	return c.Engine.Events(ctx, opened, func(event engine.Event) {
		if c.w.missed == nil || !c.w.missed(event) {
			handle(event)
		}
	})
}

// restart replaces the replica with one that remembers nothing.
func (w *world) restart() {
	w.stop()
	w.serial++
	replica := controllers.New(controllers.Options{
		Stack: stack.Options{Image: "stackop:test", Parallelism: 1, Keyring: w.keyring},
		Source: controller.Options{
			Keyring: w.keyring, Parallelism: 1, Git: w.git, Post: w.post,
			Notify: func(_ context.Context, n v1alpha1.Notification) error {
				w.notifications = append(w.notifications, n)
				return nil
			},
		},
		Manager: manager.Options{
			Engine: connection{w.scheduler.Connect(w.Swarm), w}, Scheduler: w.scheduler,
			Replica: lease.Controller{ID: fmt.Sprint("c", w.serial)},
			Log: funcr.New(func(_, line string) {
				if w.log.WriteString(line + "\n"); strings.Contains(line, `"error"=`) {
					w.t.Error(line)
				}
			}, funcr.Options{}),
		},
	})
	w.cache = replica.Cache()
	ctx, cancel := context.WithCancel(context.Background())
	stopped := false
	w.scheduler.Go(func() {
		w.must(replica.Run(ctx))
		stopped = true
	})
	w.stop = func() {
		cancel()
		w.scheduler.Run(time.Minute, func() bool { return stopped })
	}
	w.until("the replica ready", func() bool { return replica.Ready() == nil })
}

func (w *world) post(ctx context.Context, _ forge.Repository, status forge.Status) error {
	if w.forgeFault != nil {
		if err := w.forgeFault(ctx, status); err != nil {
			return err
		}
	}
	w.statuses = append(w.statuses, status)
	return nil
}

// stall blocks until ctx ends.
func (w *world) stall(ctx context.Context) error {
	w.scheduler.NewSignal().Wait(ctx)
	return ctx.Err()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	held := false
	w.scheduler.Run(20*time.Minute, func() bool {
		held = holds()
		return held
	})
	if !held {
		w.t.Fatalf("never saw %s; the Source infra is %+v", what, w.state("infra"))
	}
}

func (w *world) pass(d time.Duration) { w.scheduler.Run(d, func() bool { return false }) }

func (w *world) says(text string, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.t.Errorf("%q does not say %q", text, word)
		}
	}
}

// object is a config that a test has stored.
type object struct {
	w  *world
	id string
}

func (w *world) createNamed(name, data string, labels map[string]string) object {
	id, err := w.CreateConfig(w.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: []byte(strings.ReplaceAll(data, "\t", "")),
	})
	w.must(err)
	return object{w, id}
}

func (w *world) create(data string, labels map[string]string) object {
	w.serial++
	return w.createNamed(fmt.Sprint("m", w.serial), data, labels)
}

// source stores a Source as the stock CLI would. Each of spec is one line under that key.
func (w *world) source(name string, spec ...string) object {
	if !slices.ContainsFunc(spec, func(line string) bool { return strings.HasPrefix(line, "git:") }) {
		spec = append(spec, fmt.Sprintf("git: {url: %q, interval: %s}", repository, interval))
	}
	return w.create("apiVersion: source.stackop.swarm/v1alpha1\nkind: Source\nmetadata: {name: "+name+"}\nspec:\n  "+
		strings.Join(spec, "\n  "), nil)
}

func (w *world) sync(resubmit ...string) object {
	return w.create(string(manifest.EncodeSync(sourceapi.SyncSpec{Source: "infra", Resubmit: resubmit})), nil)
}

func (w *world) do(verb v1alpha1.Verb, stack string) {
	w.t.Helper()
	w.create(string(manifest.EncodeAction(v1alpha1.ActionSpec{Stack: stack, Verb: verb})), nil).await(v1alpha1.PhaseDone)
}

func (o object) label(key string) string {
	config, _ := o.w.Config(o.w.t.Context(), o.id)
	return config.Spec.Labels[key]
}

// await waits for a phase, and a message with each of words.
func (o object) await(phase v1alpha1.Phase, words ...string) object {
	o.w.t.Helper()
	o.w.until(fmt.Sprintf("%s with %q", phase, words), func() bool {
		lacks := func(word string) bool { return !strings.Contains(o.label(v1alpha1.LabelMessage), word) }
		return o.label(v1alpha1.LabelPhase) == string(phase) && !slices.ContainsFunc(words, lacks)
	})
	return o
}

// reaches is await for one commit.
func (o object) reaches(commit string, phase v1alpha1.Phase, words ...string) {
	o.w.t.Helper()
	o.w.until("the commit "+commit, func() bool { return o.label(v1alpha1.LabelCommit) == commit })
	o.await(phase, words...)
}

func (o object) remove() { o.w.must(o.w.RemoveConfig(o.w.t.Context(), o.id)) }

// push commits files, given as a path and its content in turn.
func (w *world) push(files ...string) (commit string) {
	changes := map[string]string{}
	for pair := range slices.Chunk(files, 2) {
		changes[pair[0]] = strings.ReplaceAll(pair[1], "\t", "")
	}
	return w.git.Push(repository, "Change "+files[0], changes)
}

// web is a Compose file with one service.
func web(tag string) string {
	return "x-stackop: {rollout: {soak: 5s, retries: 0}}\nservices:\n  web: {image: 'app:" + tag + "', deploy: {replicas: 2}}\n"
}

const discover = "discover: '*/compose.yml'"

// deployed returns a Source that is Ready with some discovered stacks.
func (w *world) deployed(stacks ...string) object {
	w.t.Helper()
	var files []string
	for _, name := range stacks {
		files = append(files, name+"/compose.yml", web("1"))
	}
	commit, infra := w.push(files...), w.source("infra", discover)
	infra.reaches(commit, v1alpha1.PhaseReady)
	w.pass(interval)
	w.Writes()
	return infra
}

func (w *world) state(source string) sourceapi.SourceStatus {
	configs, err := client.New(w.Swarm).Source(w.t.Context(), source)
	w.must(err)
	if state := configs.State(); state != nil {
		return *state
	}
	return sourceapi.SourceStatus{}
}

// entry is the zero value if the Source does not list the stack.
func (w *world) entry(source, stack string) sourceapi.StackStatus {
	for _, entry := range w.state(source).Stacks {
		if entry.Name == stack {
			return entry
		}
	}
	return sourceapi.StackStatus{}
}

func (w *world) awaitState(source, stack string, state sourceapi.StackState, words ...string) {
	w.t.Helper()
	w.until(stack+" "+string(state), func() bool { return w.entry(source, stack).State == state })
	w.says(w.entry(source, stack).Message, words...)
}

// revisions checks how many a stack has been given in all.
func (w *world) revisions(stack string, want int) {
	w.t.Helper()
	status, err := client.New(w.Swarm).Status(w.t.Context(), stack)
	w.must(err)
	got := 0
	if status != nil {
		got = status.Marks.Revision
	}
	if got != want {
		w.t.Errorf("%s has had %d revisions, want %d", stack, got, want)
	}
}

// runs checks the image of a stack's two web tasks.
func (w *world) runs(stack, tag string) {
	w.t.Helper()
	var images []string
	for _, task := range w.Running(stack + "_web") {
		reference, _, _ := strings.Cut(task.Spec.ContainerSpec.Image, "@")
		images = append(images, reference)
	}
	if want := "app:" + tag; !slices.Equal(images, []string{want, want}) {
		w.t.Errorf("%s runs %q, want two of %s", stack, images, want)
	}
}

// wroteNo fails if, since the last look, anything was written whose line, such as "update service shop_web", has text.
func (w *world) wroteNo(text string) {
	w.t.Helper()
	for _, write := range w.Writes().Strings() {
		if strings.Contains(write, text) && !strings.Contains(write, v1alpha1.ControllerNamePrefix) {
			w.t.Errorf("unwanted write: %s", write)
		}
	}
}
