package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/gitserver"
	"github.com/stackop/stackop/test/lab"
	"github.com/stackop/stackop/test/realsops"
)

// sourceSpec deploys the compose.yml at the top of a repository as the test's stack.
const sourceSpec = `
	git: {url: "${URL}", ca: ${CA}, token: ${TOKEN:-""}, interval: ${INTERVAL:-1s}}
	stacks: [{name: ${STACK}, files: [compose.yml], sops: ${SOPS:-false}}]
	${MORE:-}`

// servedRepo is a repository that the controllers can reach over HTTPS.
type servedRepo struct {
	*gitserver.Repo
	server *gitserver.HTTPServer
}

// serveRepo makes an empty one. With no token, anyone may read it.
func serveRepo(t *testing.T, s *lab.Stack, token string) servedRepo {
	t.Helper()
	repo := gitserver.NewRepo(t)
	return servedRepo{repo, repo.StartHTTP(gitserver.HTTPOptions{Listener: s.Lab.Listen(t), TLS: true, Token: token})}
}

// vars adds what sourceSpec needs to reach the repository.
func (r servedRepo) vars(more ...string) []string {
	return append([]string{"URL=" + r.server.URL, "CA=" + strconv.Quote(string(r.server.CA))}, more...)
}

// flags adds what `source add` needs to reach the repository.
func (r servedRepo) flags(s *lab.Stack, more ...string) []string {
	return append([]string{"--yes", "--interval", "1s", "--ca-file", s.Write("ca.pem", string(r.server.CA))}, more...)
}

// idleFiles is a repository whose service has no task, for tests that need no rollout.
func idleFiles(s *lab.Stack, tag string) gitserver.Files {
	return gitserver.Files{"compose.yml": s.Compose(`services: {web: {image: "${PROBE}:` + tag + `", deploy: {replicas: 0}}}`)}
}

func wantTag(t *testing.T, s *lab.Stack, want string) {
	t.Helper()
	if got := lab.Tag(s.Service("web").Spec.TaskTemplate); got != want {
		t.Fatalf("web has the tag %s, want %s", got, want)
	}
}

// wantFinding leaves out doctor's exit code, which depends on the other tests' stacks.
func wantFinding(t *testing.T, s *lab.Stack, words string) {
	t.Helper()
	if report := s.Stackop("doctor"); !strings.Contains(report.Stdout, words) {
		t.Errorf("want %q from %s", words, report)
	}
}

// sourceDocument is the part of `source status -o json` that scripts rely on.
type sourceDocument struct {
	Source, Phase, URL, Ref, Commit, Author, Note string
	Stacks                                        []sourceDocumentStack
}

type sourceDocumentStack struct{ Stack, State, Commit string }

func TestStackMovesToASourceAndBack(t *testing.T) {
	s := sideBySide(t)
	const compose = `
		services:
		  migrate:
		    image: ${PROBE}:1
		    environment: {MODE: job}
		    secrets: [password]
		    deploy: {mode: replicated-job, restart_policy: {condition: none}}
		  web:
		    image: ${PROBE}:1
		    depends_on: [migrate]
		    environment: {REGION: "${REGION}"}
		    configs: [site]
		    secrets: [password, token]
		configs: {site: {file: ./site.conf}}
		secrets: {password: {file: ./password.txt}, token: {file: ./token.enc}}`
	key, password, token, region := realsops.NewKey(t), rand.Text(), rand.Text(), rand.Text()
	source, repo, said := s.NewSource(), serveRepo(t, s, ""), &transcript{}
	commit := repo.Commit("Add the shop", gitserver.Files{
		"shop/compose.yml": s.Compose(compose), "shop/site.conf": "listen 80\n", "shop/password.txt": password,
		"shop/token.enc": string(realsops.Encrypt(t, "token.enc", []byte(token), key.Recipient)),
		"prod.env":       string(realsops.Encrypt(t, "prod.env", []byte("REGION="+region+"\n"), key.Recipient)),
	})
	keyFile := s.Write("key.txt", string(key.Private))
	applyFromCI := func() {
		t.Helper()
		said.add(s.In(repo.Dir).WithEnv("SOPS_AGE_KEY_FILE="+keyFile).Stackop("apply", "--sops", "--env-file", "prod.env",
			"-c", "shop/compose.yml", s.Name, "--timeout", lab.Patience.String())).OK(t)
	}

	applyFromCI()
	if got := s.SecretOf(s.AwaitRunning("web", 1)[0], "token"); got != token {
		t.Errorf("web reads the token %q, want %q", got, token)
	}
	if env := containerOf(s, "web").Env; !slices.Contains(env, "REGION="+region) {
		t.Errorf("web has the environment %q", env)
	}
	stable, notAgain := s.Mark(), noRerun(t, s, "migrate")

	flags := repo.flags(s, "-c", "shop/compose.yml", "--env-file", "prod.env", "--sops-key", keyFile)
	said.add(source.Add("", repo.server.URL, flags...)).Exits(t, 0, "No changes", "1 stack Ready")
	wantSubmitted(t, source, commit)
	stable.Untouched()
	notAgain("the move to the Source")
	wantNoPlaintext(t, s, said, password, token, privateKey(key))

	source.Run("rm").OK(t)
	s.Stackop("status", s.Name).Exits(t, 0, "follows no commit")
	applyFromCI()
	stable.Untouched()
	notAgain("the move back")
	if status := document[struct{ Warnings []string }](t, s.Stackop("status", s.Name, "-o", "json"), 0); len(status.Warnings) > 0 {
		t.Errorf("back with CI, the stack has the warnings %q", status.Warnings)
	}

	// A decrypted variable is in the service's spec, which shows that the search can find something.
	if len(placesWith(specs(t, s), region)) == 0 {
		t.Error("the search does not find a variable in the specs")
	}
	if found := placesWith(reports(t, s, said), region); len(found) > 0 {
		t.Errorf("a decrypted variable can be read in %q", found)
	}

	// Git has not changed since the first Source of this name, and the new one must still do what its plan shows.
	s.Apply("services: {web: {image: '${PROBE}:1', deploy: {replicas: 0}}}").OK(t)
	source.Add("", repo.server.URL, flags...).Exits(t, 0, "1 to change", "1 stack Ready")
	if env := containerOf(s, "web").Env; !slices.Contains(env, "REGION="+region) {
		t.Errorf("with the new Source, web has the environment %q", env)
	}
}

func TestSourceWithTheStockCLI(t *testing.T) {
	s := sideBySide(t)
	source, repo := s.NewSource(), serveRepo(t, s, "")
	first := repo.Commit("Add the shop", idleFiles(s, "1"))
	sync := func() lab.Object {
		return s.Create(s.Expand(`{apiVersion: source.stackop.swarm/v1alpha1, kind: Sync, spec: {source: ${STACK}}}`))
	}
	sync().Await(v1alpha1.PhaseRejected, "there is no Source")

	broken := source.Store(sourceSpec, repo.vars("INTERVAL=1ms")...)
	broken.Await(v1alpha1.PhaseInvalid, "interval", "too short")

	slow := source.Store(sourceSpec, repo.vars("INTERVAL=24h")...)
	slow.Await(v1alpha1.PhaseReady, "1 stack Ready")
	broken.Await(v1alpha1.PhaseSuperseded, slow.Name)
	s.Docker("config", "ls", "-f", "label=stackop.kind=Source", "--format",
		`{{.Name}} {{.Label "stackop.source"}} {{.Label "stackop.phase"}} {{.Label "stackop.commit"}}`).
		Exits(t, 0, slow.Name+" "+source.Name+" Ready "+first)

	second := repo.Commit("Move to 2", idleFiles(s, "2"))
	sync().Await(v1alpha1.PhaseDone, second[:7])
	source.Await(second, v1alpha1.PhaseReady)
	wantTag(t, s, "2")

	stable := s.Mark()
	quick := source.Store(sourceSpec, repo.vars()...)
	quick.Await(v1alpha1.PhaseReady)
	slow.Await(v1alpha1.PhaseSuperseded, quick.Name)
	stable.Untouched()
	wantSubmitted(t, source, first, second)

	// Removing the config in force brings no older one back.
	s.Docker("config", "rm", quick.Name).OK(t)
	sync().Await(v1alpha1.PhaseRejected, "there is no Source")
	stable.Untouched()
}

func TestSourceCommands(t *testing.T) {
	s := sideBySide(t)
	source, repo := s.NewSource(), serveRepo(t, s, "")
	first := repo.Commit("Add the shop", idleFiles(s, "1"))
	want := func(got sourceDocument, phase v1alpha1.Phase, commit, subject string) {
		t.Helper()
		wanted := sourceDocument{
			source.Name, string(phase), repo.server.URL, "main", commit, gitserver.Author, subject,
			[]sourceDocumentStack{{s.Name, "Ready", commit}},
		}
		if diff := cmp.Diff(wanted, got); diff != "" {
			t.Fatalf("the Source (-want +got):\n%s", diff)
		}
	}
	asJSON := func(verb string, code int, flags ...string) sourceDocument {
		t.Helper()
		return document[sourceDocument](t, source.Run(verb, append(flags, "-o", "json")...), code)
	}

	// What --dry-run prints is a whole manifest, and nothing else.
	manifest := source.Add("", repo.server.URL, repo.flags(s, "--dry-run")...).OK(t)
	s.Stackop("validate", "-c", s.Write("source.yaml", manifest), "--repository", repo.Dir).Exits(t, 0, "Valid: 1 stack")
	source.Run("status").Exits(t, 1, "there is no Source "+source.Name)

	added := source.Add("", repo.server.URL, repo.flags(s, "--interval", "24h", "-o", "json")...)
	want(document[struct{ Source sourceDocument }](t, added, 0).Source, v1alpha1.PhaseReady, first, "Add the shop")
	want(asJSON("status", 0), v1alpha1.PhaseReady, first, "Add the shop")
	listed := document[[]sourceDocument](t, s.Stackop("source", "ls", "-o", "json"), 0)
	if listed = slices.DeleteFunc(listed, func(d sourceDocument) bool { return d.Source != source.Name }); len(listed) != 1 {
		t.Fatalf("ls has the Source %d times", len(listed))
	}
	want(listed[0], v1alpha1.PhaseReady, first, "Add the shop")
	s.Stackop("source", "ls").Exits(t, 0, source.Name, first[:7])

	want(asJSON("suspend", 0), sourceapi.PhaseSuspended, first, "Add the shop")
	second := repo.Commit("Move to 2", idleFiles(s, "2"))
	source.Run("sync").Exits(t, 3, "suspended")
	want(asJSON("status", 1, "--wait"), sourceapi.PhaseSuspended, first, "Add the shop")
	wantFinding(t, s, "the Source "+source.Name+" is suspended")
	if phase := asJSON("resume", 0).Phase; phase == string(sourceapi.PhaseSuspended) {
		t.Fatal("resume leaves the Source suspended")
	}
	want(asJSON("status", 0, "--wait"), v1alpha1.PhaseReady, second, "Move to 2")

	// A person's rollback stands until they ask for the commit again.
	s.Stackop("rollback", "--wait", s.Name).OK(t)
	source.Run("sync").Exits(t, 3, "OutOfStep", "--resubmit "+s.Name)
	wantTag(t, s, "1")
	want(asJSON("sync", 0, "--resubmit", s.Name), v1alpha1.PhaseReady, second, "Move to 2")
	wantTag(t, s, "2")

	stable := s.Mark()
	repo.Commit("Misspell a field", gitserver.Files{"compose.yml": "services: {web: {imgae: web}}"})
	source.Run("sync").Exits(t, 3, "Invalid", "compose.yml: line 1", "imgae")
	wantFinding(t, s, "the Source "+source.Name+" is Failed")

	if removed := asJSON("rm", 0); removed.Source != source.Name {
		t.Errorf("rm says that it removed %q", removed.Source)
	}
	source.Run("rm").Exits(t, 1, "there is no Source "+source.Name)
	wantFinding(t, s, s.Name+" came from the Source "+source.Name+", which has been removed")
	stable.Untouched()
}

func TestSourceDeploysOnlySignedCommits(t *testing.T) {
	s := sideBySide(t)
	source, repo, key := s.NewSource(), serveRepo(t, s, ""), gitserver.NewKey(t)
	flags := repo.flags(s, "--allowed-signers", s.Write("allowed_signers", "ops@git.example "+key.Public+"\n"))
	repo.Commit("Add the shop", idleFiles(s, "1"))
	source.Add("", repo.server.URL, flags...).Exits(t, 3, "not signed")

	first := repo.CommitSigned(key, "Sign the shop", nil)
	source.Add("", repo.server.URL, flags...).OK(t)
	stable := s.Mark()

	source.Await(repo.Commit("Move to 2", idleFiles(s, "2")), v1alpha1.PhaseFailed, "not signed")
	other := gitserver.NewKey(t)
	source.Await(repo.CommitSigned(other, "Move to 3", idleFiles(s, "3")), v1alpha1.PhaseFailed, other.Fingerprint)
	stable.Untouched()

	last := repo.CommitSigned(key, "Move to 4", idleFiles(s, "4"))
	source.Await(last, v1alpha1.PhaseReady)
	wantTag(t, s, "4")
	wantSubmitted(t, source, first, last)
}

func TestIdlePollWritesAndFetchesNothing(t *testing.T) {
	s := sideBySide(t)
	source, repo := s.NewSource(), serveRepo(t, s, "")
	first := repo.Commit("Add the shop", idleFiles(s, "1"))
	source.Store(sourceSpec, repo.vars()...).Await(v1alpha1.PhaseReady)
	versions := func() map[string]uint64 {
		all := map[string]uint64{"the Source": source.Config().Version.Index}
		for _, config := range s.Configs(v1alpha1.KindStack) {
			all[config.Spec.Name] = config.Version.Index
		}
		return all
	}
	awaitPolls := func() {
		const requests = 8 // A poll makes at most two.
		enough := repo.server.Requests() + requests
		lab.Eventually(t, "the Source has polled again", func() error {
			if n := repo.server.Requests(); n < enough {
				return fmt.Errorf("the server has had %d requests of %d", n, enough)
			}
			return nil
		})
	}

	awaitPolls() // A revision's labels are written after its stack's status.
	stable, before, fetches := s.Mark(), versions(), repo.server.Fetches()
	awaitPolls()
	if now := versions(); !maps.Equal(now, before) {
		t.Errorf("the configs' versions went from %v to %v", before, now)
	}
	if now := repo.server.Fetches(); fetches == 0 || now != fetches {
		t.Errorf("the fetches went from %d to %d", fetches, now)
	}

	// portainer/portainer#10986
	source.Await(repo.Commit("Add a README", gitserver.Files{"README.md": "# Shop\n"}), v1alpha1.PhaseReady)
	wantSubmitted(t, source, first)
	stable.Untouched()
}

func TestStalledServersDelayNoOtherSource(t *testing.T) {
	s := sideBySide(t)
	source, repo := s.NewSource(), serveRepo(t, s, "")
	first := repo.Commit("Add the shop", idleFiles(s, "1"))
	source.Store(sourceSpec, repo.vars()...).Await(v1alpha1.PhaseReady)
	stable := s.Mark()

	repo.server.Stall(true)
	stalled := time.Now()
	second := repo.Commit("Move to 2", idleFiles(s, "2"))

	// The other Source's forge takes each connection, and never answers.
	other := s.Lab.NewStack(t)
	otherSource, otherRepo := other.NewSource(), serveRepo(t, other, "")
	forge := fmt.Sprintf(`MORE=commitStatus: {forge: Gitea, api: "http://%s/api/v1", token: %q}`,
		s.Lab.Listen(t).Addr(), seal(t, s, "token"))
	otherRepo.Commit("Add the blog", idleFiles(other, "1"))
	otherSource.Store(sourceSpec, otherRepo.vars(forge)...).Await(v1alpha1.PhaseReady)

	// The stated time is the interval and 10 s. The rest is for a loaded machine.
	lab.Within(t, time.Minute-time.Since(stalled), "the Source gives the cause", func() error {
		if status := source.Status(); status.Unreachable == "" {
			return errors.New(status.Message)
		}
		return nil
	})
	source.Await(first, v1alpha1.PhaseFailed, "sent nothing for 10s")
	otherSource.Await(otherRepo.Commit("Move to 2", idleFiles(other, "2")), v1alpha1.PhaseReady)
	wantTag(t, other, "2")
	reports := otherSource.Status().Reports
	if len(reports) == 0 || slices.ContainsFunc(reports, func(r sourceapi.Report) bool { return r.Sent }) {
		t.Errorf("with a dead forge, the commit statuses are %v", reports)
	}
	stable.Untouched()

	repo.server.Stall(false)
	source.Await(second, v1alpha1.PhaseReady)
	wantTag(t, s, "2")
}
