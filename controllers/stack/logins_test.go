package stack_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// mounting writes the secret that it is given where a controller would find its key.
type mounting struct {
	engine.Engine
	dir string
}

func (m mounting) CreateSecret(ctx context.Context, secret swarm.SecretSpec) (string, error) {
	if err := os.WriteFile(filepath.Join(m.dir, secrets.KeyTarget), secret.Data, 0o600); err != nil {
		return "", err
	}
	return m.Engine.CreateSecret(ctx, secret)
}

// withExpiredLogin deploys with a sealed login, which then expires. The controllers have a good one.
func (w *world) withExpiredLogin() {
	ctx, dir := w.t.Context(), w.t.TempDir()
	_, err := secrets.EnsureKey(ctx, mounting{w.Swarm, dir})
	w.must(err)
	w.must(os.WriteFile(filepath.Join(dir, secrets.RegistryAuthTarget), []byte(`{"auths": {"docker.io": {"username": "me", "password": "good"}}}`), 0o600))
	w.options.Keyring, err = secrets.LoadKeyring(dir)
	w.must(err)
	w.restart()
	require := func(password string) {
		auth, err := registry.EncodeAuthConfig(registry.AuthConfig{Username: "me", Password: password})
		w.must(err)
		w.RequireLogin("app", auth)
	}
	w.must(secrets.Publish(ctx, w.Swarm, stack, secrets.Credentials{"docker.io": {Username: "me", Password: "old"}}))
	require("old")
	w.deploy(webOfImage, "app:1", "1")
	require("good")
}

func TestExpiredLoginCanBeDropped(t *testing.T) {
	for name, drop := range map[string]func(*world){
		"logout": func(w *world) { w.must(secrets.Drop(w.t.Context(), w.Swarm, stack, []string{"docker.io"})) },
		"docker config create": func(w *world) {
			w.create([]byte("drop docker.io\n"), map[string]string{
				"stackop.kind": "Credentials", "stackop.format": "1", "stackop.stack": stack, "stackop.registries": "docker.io",
			})
		},
		"docker config rm": func(w *world) { w.removeAll(v1alpha1.KindCredentials) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withExpiredLogin()
			task := w.Running("shop_web")[0]
			w.store(webOfImage, "app:2", "1").await(v1alpha1.PhaseFailed,
				"stackop logout shop docker.io", "docker config rm "+w.configs(v1alpha1.KindCredentials)[0].Spec.Name)
			w.Writes()

			drop(w)
			w.pass(time.Minute)
			w.do(v1alpha1.VerbRetry)

			if now := w.Running("shop_web"); len(now) != 1 || now[0].ID != task.ID {
				t.Error("the task was replaced")
			}
			w.awaitPhase(v1alpha1.PhaseReady)
			w.isPinned("web", true)
			w.neverWarns("logout")
		})
	}
}

func TestExpiredLoginIsNamedWhenOnlyANodeMeetsIt(t *testing.T) {
	w := newWorld(t)
	w.withExpiredLogin()
	w.neverWarns("logout")
	task := w.Running("shop_web")[0]

	w.edit("web", func(s *swarm.ServiceSpec) { s.Mode.Replicated.Replicas = new(uint64(2)) })
	w.awaitPhase(v1alpha1.PhaseDegraded)
	w.pass(time.Minute)
	w.warns("shop_web: a node cannot pull", "stackop logout shop docker.io")

	w.must(secrets.Drop(t.Context(), w.Swarm, stack, []string{"docker.io"}))
	w.awaitPhase(v1alpha1.PhaseReady)
	w.wrote("update web")
	w.neverWarns("logout")
	if now := w.Running("shop_web"); len(now) != 2 || (now[0].ID != task.ID && now[1].ID != task.ID) {
		t.Error("the first task was replaced")
	}
	if left := w.configs(v1alpha1.KindCredentials); len(left) != 1 {
		t.Errorf("%d Credentials configs are left, want only the drop", len(left))
	}
}
