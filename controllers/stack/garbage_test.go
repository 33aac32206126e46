package stack_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const withContent = `
	x-stackop: {historyLimit: "${LIMIT:-10}"}
	services:
	  web: {image: "app:1", configs: [site], secrets: [token], deploy: {replicas: 0}}
	configs: {site: {file: ./site}}
	secrets: {token: {file: ./token}}`

func version(n int, more ...string) []string {
	return append(more, fmt.Sprint("SITE=", n), fmt.Sprint("TOKEN=", n))
}

// storeContent does the first half of an apply, as a user of `render` does by hand.
func (w *world) storeContent(input client.Input) {
	_, err := w.CreateConfig(w.t.Context(), input.Configs[0])
	w.must(err)
	_, err = w.CreateSecret(w.t.Context(), input.Secrets[0].SecretSpec)
	w.must(err)
}

func (w *world) keepsContentOf(revisions int) {
	w.t.Helper()
	if configs, secrets := w.configs(v1alpha1.KindContent), w.secretNames(); len(configs) != revisions || len(secrets) != revisions {
		w.t.Errorf("%d configs and %d secrets are kept, want %d of each", len(configs), len(secrets), revisions)
	}
}

func TestContentOutlastsARevisionThatOvertakesItsManifest(t *testing.T) {
	for _, limit := range []string{"LIMIT=10", "LIMIT=0"} {
		t.Run(limit, func(t *testing.T) {
			w := newWorld(t)
			w.apply(withContent, version(1, limit)...)
			slow := w.input(withContent, version(2, limit)...)
			w.storeContent(slow)
			w.apply(withContent, version(3, limit)...)
			w.pass(time.Hour)

			w.create(slow.Manifest, nil).await(v1alpha1.PhaseReady)
		})
	}
}

func TestContentWithNoManifestGoesInTheEnd(t *testing.T) {
	for name, end := range map[string]func(*world){
		"after a day":      func(w *world) { w.pass(25 * time.Hour) },
		"with the history": func(w *world) { w.apply(withContent, version(4, "LIMIT=0")...) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.storeContent(w.input(withContent, version(2)...))
			w.apply(withContent, version(3)...)
			w.pass(time.Minute)
			w.keepsContentOf(2)
			end(w)
			w.pass(time.Minute)
			w.keepsContentOf(1)
		})
	}
}

func TestContentGoesEvenIfTheStackIsNeverQuiet(t *testing.T) {
	const draining = `
	x-stackop: {historyLimit: 0, rollout: {strategy: Rolling}}
	services:
	  web: {image: "app:1", configs: [site], secrets: [token], deploy: {replicas: 0}}
	  old: {image: "app:1", secrets: [token], stop_grace_period: 3h, environment: {DRAIN: 2h}}
	configs: {site: {file: ./site}}
	secrets: {token: {file: ./token}}`
	w := newWorld(t)
	w.apply(draining, version(0)...)
	ofDrainingTask := w.secretNames()[0]
	w.stop()
	w.must(w.RemoveService(t.Context(), stack+"_old"))
	w.submit(withContent, version(1, "LIMIT=0")...)
	w.restart()
	for n := range 30 {
		w.apply(withContent, version(2+n, "LIMIT=0")...)
	}
	secrets := w.secretNames()
	if len(secrets) > 12 || len(w.configs(v1alpha1.KindRecord)) > 12 || !slices.Contains(secrets, ofDrainingTask) {
		t.Errorf("%d secrets are kept: %v", len(secrets), secrets)
	}
	w.pass(3 * time.Hour)
	w.keepsContentOf(1)
}

// slowRemoval holds up each removal of the stack's content, and says when the first is on its way.
type slowRemoval struct {
	engine.Engine
	w     *world
	delay time.Duration
	began *bool
}

func (e slowRemoval) RemoveConfig(ctx context.Context, id string) error {
	if config, _ := e.w.Config(ctx, id); strings.HasPrefix(config.Spec.Name, stack+"_") {
		*e.began = true
		e.w.scheduler.Sleep(e.delay)
	}
	return e.Engine.RemoveConfig(ctx, id)
}

func TestRevisionReusesContentThatIsBeingCollected(t *testing.T) {
	causes := map[string]func(*world){
		"the history limit": func(w *world) { w.submit(withContent, version(2, "LIMIT=0")...) },
		"a delete":          func(w *world) { w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete}) },
	}
	for name, cause := range causes {
		// The first is over while Submit waits. Only a client that follows the rollout can make up for the second.
		for _, delay := range []time.Duration{2 * time.Second, 8 * time.Second} {
			t.Run(fmt.Sprint(name, delay), func(t *testing.T) {
				w, began := newWorld(t), false
				w.engine = slowRemoval{w.engine, w, delay, &began}
				w.restart()
				w.apply(withContent, version(1, "LIMIT=0")...)
				cause(w)
				w.until("a removal on its way", func() bool { return began })

				revision := w.submit(withContent, version(1, "LIMIT=0")...)
				if delay > 5*time.Second {
					follower := client.Follower{Client: w.client(), Stack: stack}
					_, err := follower.Supplying(w.input(withContent, version(1, "LIMIT=0")...), revision.id).Revision(t.Context(), revision.id)
					w.must(err)
				}
				revision.ends(client.Ready)
				w.pass(time.Minute)
				w.keepsContentOf(1)
			})
		}
	}
}

// slowNetworkRemoval is slowRemoval for a network.
type slowNetworkRemoval struct{ slowRemoval }

func (e slowNetworkRemoval) RemoveNetwork(ctx context.Context, id string) error {
	*e.began = true
	e.w.scheduler.Sleep(e.delay)
	return e.Engine.RemoveNetwork(ctx, id)
}

func TestRevisionReusesANetworkThatIsBeingCollected(t *testing.T) {
	const file = "x-stackop: {historyLimit: 0}\nservices: {web: {image: 'app:1', networks: [$1]}}\nnetworks: {$1: {}}"
	w, began := newWorld(t), false
	w.engine = slowNetworkRemoval{slowRemoval{w.engine, w, 2 * time.Second, &began}}
	w.restart()
	w.deploy(file, "front")
	w.store(file, "back")
	w.until("a removal on its way", func() bool { return began })
	w.store(file, "front").await(v1alpha1.PhaseReady)
}
