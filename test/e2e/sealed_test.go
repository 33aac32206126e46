package e2e

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/gitserver"
	"github.com/stackop/stackop/test/lab"
	"github.com/stackop/stackop/test/realsops"
)

// secretStack has one task, which mounts the secrets that DB and API declare.
const secretStack = `
	services:
	  web:
	    image: ${PROBE}:1
	    secrets: [db, api]
	secrets:
	  db: {${DB:-file: ./db.txt}}
	  api: {${API:-file: ./api.txt}}`

// seal runs `stackop seal`.
func seal(t *testing.T, s *lab.Stack, value string, flags ...string) string {
	t.Helper()
	return s.WithStdin(value).Stackop(append([]string{"seal"}, flags...)...).Exits(t, 0).Stdout
}

// sealWithAge runs the real age.
func sealWithAge(t *testing.T, s *lab.Stack, value, recipient string) string {
	t.Helper()
	return s.WithStdin(value).Run(lab.Program(t, "age"), "-a", "-r", recipient).Exits(t, 0).Stdout
}

// controllersKey reads the public key with the stock CLI.
func controllersKey(t *testing.T, s *lab.Stack) string {
	t.Helper()
	return s.Docker("config", "inspect", "-f", `{{printf "%s" .Spec.Data}}`, "stackop.key").OK(t)
}

// sealedSecrets returns the variables of secretStack for two sealed values.
func sealedSecrets(db, api string) []string {
	declare := func(sealed string) string { return "x-stackop: {sealed: " + strconv.Quote(sealed) + "}" }
	return []string{"DB=" + declare(db), "API=" + declare(api)}
}

func privateKey(key realsops.Key) string { return strings.TrimSpace(string(key.Private)) }

func wantSecrets(t *testing.T, s *lab.Stack, db, api string) {
	t.Helper()
	task := s.AwaitRunning("web", 1)[0]
	if got := []string{s.SecretOf(task, "db"), s.SecretOf(task, "api")}; !slices.Equal(got, []string{db, api}) {
		t.Fatalf("the task reads %q, want %q and %q", got, db, api)
	}
}

func TestSealedValuesReachTheTask(t *testing.T) {
	s := sideBySide(t)
	db, api, said := rand.Text()+"\n", rand.Text(), &transcript{}
	sealBoth := func() []string { return sealedSecrets(seal(t, s, db), sealWithAge(t, s, api, controllersKey(t, s))) }

	s.Deploy(secretStack, sealBoth()...)
	wantSecrets(t, s, db, api)
	stable := s.Mark()

	said.add(s.Apply(secretStack, sealBoth()...)).OK(t)
	stable.Untouched()

	// The same values from files have the same names, so that is no change either.
	s.Write("db.txt", db)
	s.Write("api.txt", api)
	said.add(s.Apply(secretStack)).OK(t)
	stable.Untouched()

	stranger := sealWithAge(t, s, db, realsops.NewKey(t).Recipient)
	said.add(s.Apply(secretStack, sealedSecrets(stranger, seal(t, s, api))...)).Exits(t, 2, "_db", "sealed to another key")
	stable.Untouched()

	changed := rand.Text()
	said.add(s.Apply(secretStack, sealedSecrets(seal(t, s, changed), seal(t, s, api))...)).OK(t)
	wantSecrets(t, s, changed, api)
	wantNoPlaintext(t, s, said, strings.TrimSpace(db), api, changed)
}

func TestRenderSealNeedsNothingElse(t *testing.T) {
	s := sideBySide(t)
	db, api, said := rand.Text(), rand.Text(), &transcript{}
	s.Write("db.txt", db)
	s.Write("api.txt", api)
	file := s.Write("compose.yml", s.Compose(secretStack))
	render := func() string { return said.add(s.Stackop("render", "--seal", "-c", file, s.Name)).OK(t) }
	secretNames := func() []string {
		return strings.Fields(s.Docker("secret", "ls", "--format", "{{.Name}}", "-f", "name="+s.Name).OK(t))
	}

	s.Create(render()).Await(v1alpha1.PhaseReady)
	wantSecrets(t, s, db, api)
	stable, names := s.Mark(), secretNames()

	s.Create(render()).Await(v1alpha1.PhaseReady)
	said.add(s.Apply(secretStack)).OK(t)
	stable.Untouched()
	if now := secretNames(); len(names) != 2 || !slices.Equal(now, names) {
		t.Errorf("the manifest made the secrets %q, and after apply there are %q", names, now)
	}
	wantNoPlaintext(t, s, said, db, api)
}

func TestSourceDecryptsSOPSFiles(t *testing.T) {
	s := sideBySide(t)
	db, api, token, wrongToken, key := rand.Text(), rand.Text(), rand.Text(), rand.Text(), realsops.NewKey(t)
	source, repo, said := s.NewSource(), serveRepo(t, s, token), &transcript{}
	encrypt := func() gitserver.Files {
		return gitserver.Files{
			"compose.yml": s.Compose(secretStack),
			"db.txt":      string(realsops.Encrypt(t, "db.txt", []byte(db), controllersKey(t, s))),
			"api.txt":     string(realsops.Encrypt(t, "api.txt", []byte(api), key.Recipient)),
		}
	}
	store := func(token string, key realsops.Key) {
		source.Store(sourceSpec, repo.vars("SOPS=true", "TOKEN="+strconv.Quote(seal(t, s, token)),
			"MORE=sopsKeys: ["+strconv.Quote(seal(t, s, string(key.Private)))+"]")...)
	}
	first := repo.Commit("Add the shop", encrypt())

	store(wrongToken, key)
	source.Await("", v1alpha1.PhaseFailed, "refused the login")
	wantNoPlaintext(t, s, said, wrongToken, privateKey(key))

	// fluxcd/flux2#4945
	wrongKey := realsops.NewKey(t)
	store(token, wrongKey)
	source.Await(first, v1alpha1.PhaseFailed, "api.txt", key.Recipient)
	wantSubmitted(t, source)
	wantNoPlaintext(t, s, said, db, token, privateKey(wrongKey))

	store(token, key)
	source.Await(first, v1alpha1.PhaseReady)
	wantSecrets(t, s, db, api)
	stable := s.Mark()

	source.Await(repo.Commit("Encrypt the same values again", encrypt()), v1alpha1.PhaseReady)
	wantSubmitted(t, source, first)
	stable.Untouched()
	wantNoPlaintext(t, s, said, db, api, token, wrongToken, privateKey(key), privateKey(wrongKey))
}

// It changes the controllers, so it has a swarm of its own. The shared one plays the swarm that was lost.
func TestSealedValuesOutliveTheKey(t *testing.T) {
	lost := sideBySide(t)
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1")
	l.Install(t, 1)
	s := l.NewStack(t)
	db, api, token, said := rand.Text(), rand.Text(), rand.Text(), &transcript{}
	source, repo := s.NewSource(), serveRepo(t, s, token)
	sealAll := func(with *lab.Stack, flags ...string) (commit string) {
		secrets := sealedSecrets(seal(t, with, db, flags...), seal(t, with, api, flags...))
		commit = repo.Commit("Seal the secrets", gitserver.Files{"compose.yml": s.Compose(secretStack, secrets...)})
		source.Store(sourceSpec, repo.vars("TOKEN="+strconv.Quote(seal(t, with, token, flags...)))...)
		return commit
	}
	backup := realsops.NewKey(t)
	s.Write("key.txt", string(backup.Private))

	// A new swarm opens what was also sealed to a backup key.
	commit := sealAll(lost, "--recipient", backup.Recipient)
	source.Await("", v1alpha1.PhaseInvalid, "git.token", "sealed to another key", "--keys-secret")
	s.Docker("secret", "create", "backup-key", "key.txt").OK(t)
	said.add(s.Stackop("install", "--keys-secret", "backup-key")).OK(t)
	source.Await(commit, v1alpha1.PhaseReady)
	wantSecrets(t, s, db, api)
	stable := s.Mark()

	commit = sealAll(s)
	source.Await(commit, v1alpha1.PhaseReady)
	stable.Untouched()

	// A new key for the controllers.
	old := controllersKey(t, s)
	s.Edit(t, "service", "update", "--detach", "--secret-rm", "stackop.key", "stackop")
	s.Docker("secret", "rm", "stackop.key").OK(t)
	said.add(s.Stackop("install")).OK(t)
	if controllersKey(t, s) == old {
		t.Fatal("the controllers have kept their key")
	}
	source.Await(commit, v1alpha1.PhaseInvalid, "git.token", "sealed to another key")
	s.Do(v1alpha1.VerbHold) // An answer shows that the new controller has looked at the stack.
	s.Do(v1alpha1.VerbRelease)
	s.Await(v1alpha1.PhaseReady)
	stable.Untouched()

	source.Await(sealAll(s), v1alpha1.PhaseReady)
	stable.Untouched()
	wantSecrets(t, s, db, api)
	wantNoPlaintext(t, s, said, db, api, token, privateKey(backup))
}
