package image_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/dryrun"
	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

const (
	// web is a service that follows versions. A test adds fields to it, or other services after it.
	web = `
		services:
		  web:
		    image: app:1.4.0
		    x-stackop: {follow: {semver: "~1.4", interval: 1m}}`
	withEnvironment = `
		    environment: {A: "1"}`
	worker = `
		  worker:
		    image: app:1.4.0
		    depends_on: [web]
		    x-stackop: {follow: {semver: "~1.4", interval: 1m}}`
)

var (
	webByDigest = edited(web, "app:1.4.0", "app:stable", `semver: "~1.4", `, "")
	webAged     = edited(web, "interval", "minAge: 2h, interval")
)

func edited(file string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(file)
}

// userClock lets the replica work while a client waits.
type userClock struct {
	clock.RealClock
	w *world
}

func (c userClock) Now() time.Time                  { return c.w.Now() }
func (c userClock) Since(t time.Time) time.Duration { return c.w.Now().Sub(t) }

func (c userClock) After(d time.Duration) <-chan time.Time {
	c.w.pass(d)
	fired := make(chan time.Time, 1)
	fired <- c.w.Now()
	return fired
}

// userEngine leaves a client to poll.
type userEngine struct{ engine.Engine }

func (userEngine) Events(context.Context, func(), func(engine.Event)) error { return nil }

func (w *world) client() client.Client {
	return client.Client{Engine: userEngine{w.Swarm}, Clock: userClock{w: w}}
}

// deployed is one stack, as its user sees it.
type deployed struct {
	w    *world
	name string
}

func (d deployed) input(file string) client.Input {
	d.w.t.Helper()
	files := fstest.MapFS{"compose.yml": {Data: []byte(strings.ReplaceAll(file, "\t", ""))}}
	loaded, err := bundle.Load(bundle.Options{FS: files, Files: []string{"compose.yml"}, Stack: d.name, Strict: true})
	d.w.must(err)
	return client.Input{Bundle: loaded}
}

// submit is `stackop apply -d`.
func (d deployed) submit(file string) client.Submission {
	d.w.t.Helper()
	submission, err := d.w.client().Submit(d.w.t.Context(), d.input(file))
	d.w.must(err)
	if submission.Retry != nil {
		d.do(v1alpha1.VerbRetry)
	}
	return submission
}

func (d deployed) ends(submission client.Submission, want client.RevisionState) {
	d.w.t.Helper()
	result, err := client.Follower{Client: d.w.client(), Stack: d.name}.Revision(d.w.t.Context(), submission.RevisionID)
	if d.w.must(err); result.State != want {
		d.w.t.Fatalf("revision %d ended %s: %s", result.Revision.Number, result.Revision.Phase, result.Revision.Message)
	}
}

func (d deployed) apply(file string) client.Submission {
	d.w.t.Helper()
	submission := d.submit(file)
	d.ends(submission, client.Ready)
	return submission
}

// deploy is apply, after which the test starts to count writes.
func (d deployed) deploy(file string) {
	d.w.t.Helper()
	d.apply(file)
	d.w.pass(time.Second)
	d.w.Writes()
}

// plan is `stackop plan`.
func (d deployed) plan(file string) plan.Preview {
	packed, err := manifest.Pack(d.input(file).Manifest)
	d.w.must(err)
	preview, err := dryrun.Run(d.w.t.Context(), d.w.Swarm, dryrun.Proposal{Stack: d.name, Manifest: packed})
	d.w.must(err)
	return preview.Preview
}

func (d deployed) plansNothing(file string) {
	d.w.t.Helper()
	if preview := d.plan(file); len(preview.Changes) > 0 || preview.Refusal != "" {
		d.w.t.Errorf("plan shows %+v, and the refusal %q", preview.Changes, preview.Refusal)
	}
}

func (d deployed) ask(verb v1alpha1.Verb) (id string) {
	d.w.serial++
	return d.w.create(fmt.Sprint("action", d.w.serial), nil, manifest.EncodeAction(v1alpha1.ActionSpec{Stack: d.name, Verb: verb}))
}

func (d deployed) do(verb v1alpha1.Verb) {
	d.w.t.Helper()
	id := d.ask(verb)
	d.w.until(string(verb)+" done", func() bool { return d.w.config(id).Spec.Labels[v1alpha1.LabelPhase] == string(v1alpha1.PhaseDone) })
}

// config returns the zero value if there is none.
func (w *world) config(idOrName string) swarm.Config {
	config, _ := w.Config(w.t.Context(), idOrName)
	return config
}

func (d deployed) status() v1alpha1.StackStatus {
	if state := store.StatusOf(d.w.config(store.StatusName(d.name))).State; state != nil {
		return *state
	}
	return v1alpha1.StackStatus{}
}

// message is what `docker config inspect` shows of the stack's followed images.
func (d deployed) message() string {
	return d.w.config(store.FollowName(d.name)).Spec.Labels[v1alpha1.LabelMessage]
}

func (d deployed) awaitMessage(words string) {
	d.w.t.Helper()
	d.w.until(words, func() bool { return strings.Contains(d.message(), words) })
}

// await waits until the stack's target is this revision, in this phase.
func (d deployed) await(revision int, phase v1alpha1.Phase) {
	d.w.t.Helper()
	d.w.until(fmt.Sprint("revision ", revision, " ", phase), func() bool {
		status := d.status()
		return status.Revision == revision && status.Phase == phase
	})
}

// imageOf is the image in a service's live spec.
func (d deployed) imageOf(service string) string {
	if live, found := d.w.Service(d.name + "_" + service); found {
		return live.Spec.TaskTemplate.ContainerSpec.Image
	}
	return ""
}

// runs checks that a service has running tasks, and that the image of each has this tag or digest.
func (d deployed) runs(service, version string) {
	d.w.t.Helper()
	var images []string
	for _, task := range d.w.Running(d.name + "_" + service) {
		images = append(images, task.Spec.ContainerSpec.Image)
	}
	other := func(image string) bool {
		return !strings.Contains(image, ":"+version+"@") && !strings.HasSuffix(image, "@"+version)
	}
	if len(images) == 0 || slices.ContainsFunc(images, other) {
		d.w.t.Errorf("%s_%s runs %q, want %s", d.name, service, images, version)
	}
}

// release pushes a version of app, and waits until it has made the next revision, and that has ended so.
func (d deployed) release(tag string, ends v1alpha1.Phase, env ...string) (digest string) {
	d.w.t.Helper()
	next := d.status().Marks.Revision + 1
	digest = d.w.Push("app:"+tag, env...)
	d.await(next, ends)
	d.w.pass(5 * time.Second)
	return digest
}
