//go:build !race

package sim_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"filippo.io/age"

	"github.com/stackop/stackop/controllers"
	"github.com/stackop/stackop/controllers/source"
	"github.com/stackop/stackop/controllers/stack"
	"github.com/stackop/stackop/controllers/stack/load"
	"github.com/stackop/stackop/internal/forge"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/model"
	"github.com/stackop/stackop/test/sim"
)

func newController(r sim.Replica) sim.Controller {
	post := func(_ context.Context, _ forge.Repository, status forge.Status) error { return r.Post(status) }
	return controllers.New(controllers.Options{
		Manager: manager.Options{
			Engine: withRegistry{r.Engine, r.Registry}, Scheduler: r.Scheduler, Log: r.Log,
			Replica: lease.Controller{ID: r.ID, Version: "sim"}, Workers: 3,
		},
		// The writes of one pass would go side by side on real goroutines, in no fixed order.
		Stack:  stack.Options{Image: sim.Image, Parallelism: 1, Compile: compile},
		Source: source.Options{Keyring: keyring, Parallelism: 1, Git: r.Git, Post: post},
	})
}

type withRegistry struct {
	engine.Engine
	engine.RegistryReader
}

// keyring opens token.
var (
	keyring *secrets.Keyring
	token   string
)

func makeKey() error {
	ctx, swarm := context.Background(), model.New(model.Options{})
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sim")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(filepath.Join(dir, secrets.KeyTarget), []byte(identity.String()), 0o600); err != nil {
		return err
	}
	if keyring, err = secrets.LoadKeyring(dir); err != nil {
		return err
	}
	if _, err := secrets.EnsureKey(ctx, swarm); err != nil {
		return err
	}
	sealer, err := secrets.NewSealer(ctx, swarm, []string{identity.Recipient().String()})
	if err == nil {
		token, err = sealer.Seal([]byte("token"))
	}
	return err
}

// compiled holds the manifests of recent stories. Compiling one costs as much as many passes.
var (
	compiled   = map[string]*spec.Stack{}
	compiledMu sync.Mutex
)

func compile(data []byte, labels map[string]string, apiVersion string) (*spec.Stack, error) {
	compiledMu.Lock()
	defer compiledMu.Unlock()
	if stack := compiled[string(data)]; stack != nil {
		return stack, nil
	}
	if len(compiled) > 500 {
		clear(compiled)
	}
	stack, err := load.Compile(data, labels, apiVersion)
	compiled[string(data)] = stack
	return stack, err
}
