package source_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"filippo.io/age"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/realsops"
)

const password = "correct-horse-battery"

// withSecret is a stack whose server and job mount one secret.
func withSecret(declaration string) string {
	return `services:
	  web: {image: 'app:1', secrets: [db], deploy: {replicas: 2}}
	  migrate: {image: 'job:1', secrets: [db], deploy: {mode: replicated-job}}
	secrets:
	  db: ` + declaration + "\n"
}

func (w *world) sealedFile(value string) string {
	return withSecret("{x-stackop: {sealed: " + w.seal(value) + "}}")
}

// load reads shop/compose.yml as `stackop apply` does.
func (w *world) load(options bundle.Options, files ...string) *bundle.Bundle {
	w.t.Helper()
	disk := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		disk[files[i]] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(files[i+1], "\t", ""))}
	}
	options.FS, options.Files, options.Stack = disk, []string{"shop/compose.yml"}, "shop"
	options.Salt = func() ([]byte, error) { return secrets.Salt(w.t.Context(), w.Swarm) }
	loaded, err := bundle.Load(options)
	w.must(err)
	return loaded
}

func (w *world) apply(loaded *bundle.Bundle) object {
	w.t.Helper()
	w.must(client.New(w.Swarm).StoreContent(w.t.Context(), loaded))
	revision := w.create(string(loaded.Manifest), nil).await(v1alpha1.PhaseReady)
	w.pass(time.Second)
	return revision
}

// leaksNothing searches every config, every service and the log.
func (w *world) leaksNothing(plaintext string) {
	w.t.Helper()
	configs, err := w.Configs(w.t.Context(), engine.Filter{})
	w.must(err)
	services, err := w.Services(w.t.Context(), engine.Filter{})
	w.must(err)
	places := map[string]string{"the log": w.log.String(), "a notification": fmt.Sprint(w.notifications, w.statuses)}
	for _, config := range configs {
		places[config.Spec.Name] = fmt.Sprint(string(config.Spec.Data), config.Spec.Labels)
	}
	for _, service := range services {
		spec, _ := json.Marshal(service.Spec)
		places[service.Spec.Name] = string(spec)
	}
	for place, text := range places {
		if strings.Contains(text, plaintext) {
			w.t.Errorf("%s holds the plaintext", place)
		}
	}
}

func TestOneValueHasOneNameHoweverItComes(t *testing.T) {
	w := newWorld(t)
	plain := []string{"shop/compose.yml", withSecret("{file: db.txt}"), "shop/db.txt", password}
	w.apply(w.load(bundle.Options{}, plain...))
	w.Writes()

	infra := w.source("infra", discover, "defaults: {sops: true}")
	infra.reaches(w.push(plain...), v1alpha1.PhaseReady)
	for range 2 {
		encrypted := realsops.Encrypt(t, "db.txt", []byte(password), w.key.Recipient().String())
		infra.reaches(w.git.Push(repository, "Encrypt", map[string]string{"shop/db.txt": string(encrypted)}), v1alpha1.PhaseReady)
	}
	w.revisions("shop", 2)
	for range 2 {
		infra.reaches(w.push("shop/compose.yml", w.sealedFile(password)), v1alpha1.PhaseReady)
	}
	infra.remove()
	sealer, err := secrets.NewSealer(t.Context(), w.Swarm, nil)
	w.must(err)
	w.apply(w.load(bundle.Options{Inline: true, Seal: sealer.Seal}, plain...))
	w.apply(w.load(bundle.Options{}, plain...))

	for _, write := range w.Writes() {
		if write.Type != engine.TypeConfig {
			t.Errorf("the same value caused a write: %s %s", write.Action, write.Name)
		}
	}
	w.leaksNothing(password)
}

func TestNewSealedValueRotatesTheSecretAndCanBeRolledBack(t *testing.T) {
	w := newWorld(t)
	mounted := func() string {
		live, _ := w.Service("shop_web")
		return live.Spec.TaskTemplate.ContainerSpec.Secrets[0].SecretName
	}
	w.apply(w.load(bundle.Options{}, "shop/compose.yml", w.sealedFile(password)))
	first := mounted()
	w.apply(w.load(bundle.Options{}, "shop/compose.yml", w.sealedFile("another")))
	if mounted() == first {
		t.Fatal("a new value kept the secret's name")
	}

	old, err := w.Secrets(t.Context(), engine.Filter{NamePrefixes: []string{first}})
	w.must(err)
	w.must(w.RemoveSecret(t.Context(), old[0].ID))
	w.do(v1alpha1.VerbRollback, "shop")
	w.until("the first secret back", func() bool { return mounted() == first })
	w.leaksNothing(password)
}

func TestPlanKnowsASealedValueThatIsDeployedAndWarnsOfANewOne(t *testing.T) {
	w := newWorld(t)
	plan := func(file string) report.Plan {
		preview, err := report.PlanOf(t.Context(), w.Swarm, client.Input{Bundle: w.load(bundle.Options{}, "shop/compose.yml", file)})
		w.must(err)
		return preview
	}
	file := w.sealedFile(password)
	w.apply(w.load(bundle.Options{}, "shop/compose.yml", file))

	if same := plan(file); !same.Empty() || len(same.Warnings) > 0 {
		t.Errorf("the plan of what is deployed is %+v", same)
	}
	w.says(strings.Join(plan(w.sealedFile(password)).Warnings, "\n"), "shop_db is newly sealed")
}

func TestAfterTheKeyChangesOnlyNewCiphertextForTheOldOneIsRefused(t *testing.T) {
	w := newWorld(t)
	deployed, unseen := w.sealedFile(password), w.sealedFile("another")
	infra := w.source("infra", discover)
	infra.reaches(w.push("shop/compose.yml", deployed), v1alpha1.PhaseReady)
	w.newKey()
	w.restart()

	infra.reaches(w.push("shop/compose.yml", strings.Replace(deployed, "app:1", "app:2", 1)), v1alpha1.PhaseReady)
	w.pass(time.Minute)
	w.Writes()
	infra.reaches(w.push("shop/compose.yml", unseen), v1alpha1.PhaseFailed, "secret shop_db", "another key")
	infra.reaches(w.push("shop/compose.yml", strings.Replace(w.sealedFile(password), "app:1", "app:2", 1)), v1alpha1.PhaseReady)
	w.wroteNo("service")
}

// fluxcd/flux2#4945
func TestCiphertextIsNeverDeployed(t *testing.T) {
	w := newWorld(t)
	key := realsops.NewKey(t)
	encrypted := string(realsops.Encrypt(t, "prod.env", []byte("TAG=2\nDB="+password+"\n"), key.Recipient))
	w.push("shop/compose.yml", strings.Replace(withSecret("{environment: DB}"), "app:1", "app:${TAG}", 1),
		"shop/prod.env", encrypted)
	const stacks = "stacks: [{name: shop, files: [shop/compose.yml], envFiles: [shop/prod.env], sops: %t}]"

	w.source("infra", fmt.Sprintf(stacks, false)).await(v1alpha1.PhaseFailed, "prod.env", "sops: true")
	w.source("infra", fmt.Sprintf(stacks, true)).await(v1alpha1.PhaseFailed, "prod.env", key.Recipient)
	w.revisions("shop", 0)

	infra := w.source("infra", fmt.Sprintf(stacks, true), "sopsKeys: ["+w.seal(string(key.Private))+"]")
	infra.await(v1alpha1.PhaseReady)
	w.runs("shop", "2")
	infra.reaches(w.push("shop/prod.env", "EXTRA=1\n"+encrypted), v1alpha1.PhaseFailed, "cannot be decrypted")
	w.revisions("shop", 1)
	w.leaksNothing(password)
	w.leaksNothing(key.Identity.(*age.X25519Identity).String())
}
