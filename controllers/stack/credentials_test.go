package stack_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/store"
)

// ownKey gives the replica a key, and the swarm its public half.
func (w *world) ownKey() {
	identity, err := age.GenerateX25519Identity()
	w.must(err)
	dir := w.t.TempDir()
	w.must(os.WriteFile(filepath.Join(dir, secrets.KeyTarget), []byte(identity.String()), 0o600))
	w.options.Keyring, err = secrets.LoadKeyring(dir)
	w.must(err)
	w.storeCluster(secrets.KeyName, identity.Recipient().String())
	w.restart()
}

func (w *world) storeCluster(name, data string) {
	_, err := w.CreateConfig(w.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: name, Labels: store.Stamp(nil, v1alpha1.KindCluster, "")}, Data: []byte(data),
	})
	w.must(err)
}

func (w *world) storeLogin() {
	w.must(secrets.Publish(w.t.Context(), w.Swarm, stack, secrets.Credentials{"docker.io": {Username: "ci", Password: "x"}}))
}

func TestCopiedLoginDoesNotDisplaceOneThatWorks(t *testing.T) {
	w := newWorld(t)
	w.ownKey()
	w.storeLogin()
	w.deploy(oneService, "1")
	own := w.configs(v1alpha1.KindCredentials)[0]

	w.create([]byte("sealed to another key"), own.Spec.Labels)
	w.pass(time.Minute)
	w.warns("--with-registry-auth")
	if !slices.ContainsFunc(w.configs(v1alpha1.KindCredentials), func(c swarm.Config) bool { return c.ID == own.ID }) {
		t.Error("the login that works was collected")
	}

	w.storeLogin()
	w.pass(time.Minute)
	if kept := w.configs(v1alpha1.KindCredentials); len(kept) != 1 {
		t.Errorf("%d logins are kept after a new one", len(kept))
	}
	w.removeAll(v1alpha1.KindCredentials)
	w.pass(time.Minute)
	w.wrote()
}

func TestLoginOutlastsADeleteThatOvertakesItsManifest(t *testing.T) {
	w := newWorld(t)
	w.ownKey()
	w.deploy(oneService, "1")
	w.storeLogin()
	w.act(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	w.deploy(oneService, "2")
	if len(w.configs(v1alpha1.KindCredentials)) != 1 {
		t.Error("the new stack has no login")
	}
	w.do(v1alpha1.VerbDelete)
	if len(w.configs(v1alpha1.KindCredentials)) != 0 {
		t.Error("the login outlived its stack")
	}
}

func TestSaltOfTheReleaseAndTheKeyArePutBack(t *testing.T) {
	w := newWorld(t)
	w.stop()
	w.storeCluster(secrets.SaltName, "the release's salt")
	key, err := secrets.EnsureKey(t.Context(), w.Swarm)
	w.must(err)
	w.restart()
	w.pass(2 * time.Minute)
	holds := func(name, data string) bool {
		config, _ := w.Config(t.Context(), name)
		return bytes.Equal(config.Spec.Data, []byte(data))
	}
	mended := func() bool {
		return holds(secrets.SaltName, "the release's salt") && holds(secrets.KeyName, key.Public)
	}

	w.removeAll(v1alpha1.KindCluster)
	w.until("both put back", mended)

	w.removeAll(v1alpha1.KindCluster)
	w.storeCluster(secrets.SaltName, "another swarm's")
	w.storeCluster(secrets.KeyName, "another swarm's")
	w.until("both copies replaced", mended)

	w.Writes()
	w.pass(time.Hour)
	for _, write := range w.Writes() {
		w.says(write.Name, v1alpha1.ControllerNamePrefix)
	}
}
