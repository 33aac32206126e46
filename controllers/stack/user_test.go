package stack_test

import (
	"context"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
)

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

// userEngine makes a client's creates one by one, as the virtual scheduler needs, and leaves it to poll.
type userEngine struct {
	engine.Engine
	mu *sync.Mutex
}

func (userEngine) Events(context.Context, func(), func(engine.Event)) error { return nil }

func (e userEngine) CreateConfig(ctx context.Context, config swarm.ConfigSpec) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.Engine.CreateConfig(ctx, config)
}

func (e userEngine) CreateSecret(ctx context.Context, secret swarm.SecretSpec) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.Engine.CreateSecret(ctx, secret)
}

func (w *world) client() client.Client {
	return client.Client{Engine: userEngine{w.Swarm, &sync.Mutex{}}, Clock: userClock{w: w}}
}

// input reads a Compose file as `stackop apply` does, with variables as "NAME=value".
// The files ./site and ./token hold SITE and TOKEN.
func (w *world) input(file string, variables ...string) client.Input {
	w.t.Helper()
	files := fstest.MapFS{
		"compose.yml": {Data: []byte(strings.ReplaceAll(file, "\t", ""))}, "site": {Data: []byte("1")}, "token": {Data: []byte("1")},
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		files[strings.ToLower(name)] = &fstest.MapFile{Data: []byte(value)}
	}
	loaded, err := bundle.Load(bundle.Options{
		FS: files, Files: []string{"compose.yml"}, Stack: stack, Environ: variables,
		Salt: func() ([]byte, error) { return secrets.Salt(w.t.Context(), w.Swarm) },
	})
	w.must(err)
	return client.Input{Bundle: loaded}
}

func (w *world) submit(file string, variables ...string) object {
	w.t.Helper()
	submission, err := w.client().Submit(w.t.Context(), w.input(file, variables...))
	w.must(err)
	return object{w, submission.RevisionID}
}

// ends follows a revision as `stackop apply` does.
func (o object) ends(want client.RevisionState) {
	o.w.t.Helper()
	began := o.w.Now()
	follower := client.Follower{Client: o.w.client(), Stack: stack, OnStatus: func(_ context.Context, status *v1alpha1.StackStatus) {
		if o.w.Now().Sub(began) > patience {
			o.w.t.Fatalf("the revision does not end; the stack is %s: %s", status.Phase, status.Message)
		}
	}}
	result, err := follower.Revision(o.w.t.Context(), o.id)
	if o.w.must(err); result.State != want {
		o.w.t.Fatalf("the revision ended %s: %s", result.Revision.Phase, result.Revision.Message)
	}
}

func (w *world) apply(file string, variables ...string) {
	w.t.Helper()
	w.submit(file, variables...).ends(client.Ready)
}

func (w *world) secretNames() (names []string) {
	found, err := w.Secrets(w.t.Context(), engine.Filter{NamePrefixes: []string{stack}})
	w.must(err)
	for _, secret := range found {
		names = append(names, secret.Spec.Name)
	}
	return names
}
