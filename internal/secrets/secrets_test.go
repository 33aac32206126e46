package secrets_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCallersThatRaceAgree(t *testing.T) {
	s := model.New(model.Options{})
	salts, keys := make([][]byte, 8), make([]secrets.Key, 8)
	var callers sync.WaitGroup
	for i := range salts {
		callers.Go(func() {
			salts[i], keys[i] = must(secrets.Salt(t.Context(), s)), must(secrets.EnsureKey(t.Context(), s))
		})
	}
	callers.Wait()

	for i := range salts {
		if len(salts[i]) < 16 || !bytes.Equal(salts[i], salts[0]) || keys[i] != keys[0] {
			t.Errorf("caller %d got %q and %v, and the first %q and %v", i, salts[i], keys[i], salts[0], keys[0])
		}
	}
	if writes := s.Writes().Strings(); len(writes) != 4 {
		t.Errorf("wrote %q, want a config and a secret for each of the salt and the key", writes)
	}
}

// lagging misses the first few configs that it is asked for, as a stale manager would.
type lagging struct {
	engine.Engine
	misses int
}

func (l *lagging) Config(ctx context.Context, name string) (swarm.Config, error) {
	if l.misses--; l.misses >= 0 {
		return swarm.Config{}, engine.NewError(engine.ErrNotFound, "not found")
	}
	return l.Engine.Config(ctx, name)
}

func TestSaltOutlastsStaleReads(t *testing.T) {
	s := model.New(model.Options{})
	if _, err := secrets.FindSalt(t.Context(), s); !errors.Is(err, engine.ErrNotFound) || len(s.Writes()) > 0 {
		t.Fatalf("FindSalt on an empty swarm: %v", err)
	}
	salt := must(secrets.Salt(t.Context(), s))

	if again, err := secrets.Salt(t.Context(), &lagging{s, 2}); err != nil || !bytes.Equal(again, salt) {
		t.Errorf("got %q and %v, want %q", again, err, salt)
	}
	if _, err := secrets.Salt(t.Context(), &lagging{s, 100}); !errors.Is(err, engine.ErrConflict) {
		t.Errorf("with reads that never catch up, got %v", err)
	}
}

func TestEnsureKeyMendsEitherHalf(t *testing.T) {
	ctx, s := t.Context(), model.New(model.Options{})
	published := func() swarm.Config { return must(s.Config(ctx, secrets.KeyName)) }
	key := must(secrets.EnsureKey(ctx, s))

	must(0, s.RemoveConfig(ctx, published().ID))
	if again := must(secrets.EnsureKey(ctx, s)); again != key || string(published().Spec.Data) != key.Public {
		t.Errorf("without its public half the key became %v, and was %v", again, key)
	}

	must(0, s.RemoveSecret(ctx, key.SecretID))
	if fresh := must(secrets.EnsureKey(ctx, s)); fresh.Public == key.Public || string(published().Spec.Data) != fresh.Public {
		t.Errorf("without its private half the key is %v, and the config holds %s", fresh, published().Spec.Data)
	}
}

func TestEnsureKeyLeavesOthersObjectsAlone(t *testing.T) {
	named := swarm.Annotations{Name: secrets.KeyName}
	for advice, create := range map[string]func(*model.Swarm){
		"docker secret rm": func(s *model.Swarm) {
			must(s.CreateSecret(t.Context(), swarm.SecretSpec{Annotations: named, Data: []byte("x")}))
		},
		"docker config rm": func(s *model.Swarm) {
			must(s.CreateConfig(t.Context(), swarm.ConfigSpec{Annotations: named, Data: []byte("x")}))
		},
	} {
		s := model.New(model.Options{})
		create(s)
		if _, err := secrets.EnsureKey(t.Context(), s); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want the advice %q", err, advice)
		}
		for _, write := range s.Writes() {
			if write.Action != engine.Created {
				t.Errorf("wrote %v", write)
			}
		}
	}
}
