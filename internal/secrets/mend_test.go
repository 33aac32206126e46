package secrets_test

import (
	"bytes"
	"testing"

	"filippo.io/age"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

func storeCluster(t *testing.T, s *model.Swarm, name, data string) {
	must(s.CreateConfig(t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: name, Labels: store.Stamp(nil, v1alpha1.KindCluster, "")}, Data: []byte(data),
	}))
}

func TestSaltOutlastsEitherOfItsObjects(t *testing.T) {
	for name, harm := range map[string]func(*model.Swarm){
		"the config is removed": func(s *model.Swarm) { must(0, s.RemoveConfig(t.Context(), secrets.SaltName)) },
		"the secret is removed": func(s *model.Swarm) { must(0, s.RemoveSecret(t.Context(), secrets.SaltName)) },
		"another swarm's config is copied in": func(s *model.Swarm) {
			must(0, s.RemoveConfig(t.Context(), secrets.SaltName))
			storeCluster(t, s, secrets.SaltName, "another")
		},
	} {
		s, want := model.New(model.Options{}), []byte("of the first release")
		storeCluster(t, s, secrets.SaltName, string(want))
		must(secrets.Salt(t.Context(), s))
		harm(s)

		s.Writes()
		if found := must(secrets.FindSalt(t.Context(), s)); !bytes.Equal(found, want) || len(s.Writes()) > 0 {
			t.Errorf("%s: FindSalt gives %q", name, found)
		}
		salt, config := must(secrets.Salt(t.Context(), s)), must(s.Config(t.Context(), secrets.SaltName))
		if !bytes.Equal(salt, want) || !bytes.Equal(config.Spec.Data, want) || len(must(s.Secrets(t.Context(), engine.Filter{}))) != 1 {
			t.Errorf("%s: the salt is %q, and its config holds %q", name, salt, config.Spec.Data)
		}
	}
}

func TestLoginIsSealedToTheSecretsKey(t *testing.T) {
	ctx, s := t.Context(), model.New(model.Options{})
	logins := secrets.Credentials{"docker.io": {Username: "ci", Password: "x"}}
	must(secrets.EnsureKey(ctx, s))
	must(0, s.RemoveConfig(ctx, secrets.KeyName))
	if err := secrets.Publish(ctx, s, "shop", logins); err != nil {
		t.Errorf("without the key's config: %v", err)
	}

	foreign := must(age.GenerateX25519Identity())
	storeCluster(t, s, secrets.KeyName, foreign.Recipient().String())
	must(0, secrets.Publish(ctx, s, "shop", logins))
	for _, sealed := range must(s.Configs(ctx, engine.Filter{NamePrefixes: []string{secrets.CredentialsNamePrefix}})) {
		if _, err := age.Decrypt(bytes.NewReader(sealed.Spec.Data), foreign); err == nil {
			t.Error("a login is sealed to another swarm's key")
		}
	}
}

func TestMendMakesNothingNew(t *testing.T) {
	s := model.New(model.Options{})
	if err := secrets.Mend(t.Context(), s); err != nil || len(s.Writes()) > 0 {
		t.Errorf("on an empty swarm: %v", err)
	}
}
