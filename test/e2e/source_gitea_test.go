package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// webFiles is a repository with webStack at its top.
func webFiles(s *lab.Stack, vars ...string) map[string]string {
	return map[string]string{"compose.yml": s.Compose(webStack, vars...)}
}

// overHTTPS returns the flags of `source add` to read from a Gitea, and to report to it.
func overHTTPS(s *lab.Stack, gitea *lab.Gitea) []string {
	return []string{"--token-file", s.Write("token", gitea.Token+"\n"), "--ca-file", gitea.CAFile, "--forge", "gitea"}
}

// awaitStatuses waits until a commit has had these states, and returns the description of the last.
// A status may be delivered twice, so a repeat does not count.
func awaitStatuses(t *testing.T, repo *lab.GiteaRepository, source lab.Source, commit string, want ...string) string {
	t.Helper()
	var statuses []lab.CommitStatus
	lab.Eventually(t, fmt.Sprintf("%.7s has the statuses %q", commit, want), func() error {
		statuses = repo.Statuses(t, commit)
		var states []string
		for _, status := range statuses {
			if status.Context == "stackop/"+source.Name {
				states = append(states, status.State)
			}
		}
		if !slices.Equal(slices.Compact(states), want) {
			return fmt.Errorf("it has %q", statuses)
		}
		return nil
	})
	return statuses[len(statuses)-1].Description
}

func wantSubmitted(t *testing.T, source lab.Source, commits ...string) {
	t.Helper()
	if diff := cmp.Diff(commits, source.Submitted()); diff != "" {
		t.Fatalf("the commits of the revisions (-want +got):\n%s", diff)
	}
}

// document decodes the standard output of a command that exited with code.
func document[T any](t *testing.T, result lab.Result, code int) (decoded T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Exits(t, code).Stdout), &decoded); err != nil {
		t.Fatalf("%v in the output of %s", err, result)
	}
	return decoded
}

func TestSourceOnGitea(t *testing.T) {
	t.Parallel()
	gitea := shared.Get(t).StartGitea(t)

	t.Run("HTTPS", func(t *testing.T) {
		s := sideBySide(t)
		source, repo, said := s.NewSource(), gitea.NewRepository(t, "https"), &transcript{}
		first := repo.Push(t, "Add the shop", webFiles(s))

		wrong := rand.Text()
		said.add(source.Add("y\n", repo.HTTPS)).Exits(t, 1, "unknown authority", "--ca-file")
		said.add(source.Add("y\n", repo.HTTPS, "--ca-file", gitea.CAFile, "--token-file", s.Write("wrong", wrong))).
			Exits(t, 1, "refused the login", "--token-file")
		said.add(source.Add("y\n", repo.HTTPS, "--token-file", gitea.Token)).Exits(t, 1, "give its path")
		said.add(source.Add("n\n", repo.HTTPS, overHTTPS(s, gitea)...)).Exits(t, 1, "+ web: create", "nothing was stored")
		if name := source.Config().Spec.Name; name != "" {
			t.Fatalf("the config %s was stored", name)
		}

		said.add(source.Add("y\n", repo.HTTPS, append(overHTTPS(s, gitea), "--interval", "1s")...)).
			Exits(t, 0, first[:7]+" by ops: Add the shop", "1 stack Ready")
		pushGoodBadAndRevert(t, s, source, repo, first)
		wantNoPlaintext(t, s, said, gitea.Token, wrong)
	})

	t.Run("SSH", func(t *testing.T) {
		s := sideBySide(t)
		source, repo, said := s.NewSource(), gitea.NewRepository(t, "ssh"), &transcript{}
		first := repo.Push(t, "Add the shop", webFiles(s))
		fingerprint := strings.Fields(s.Run("ssh-keygen", "-l", "-f", repo.KnownHostsFile).OK(t))[1]
		flags := []string{
			"--ssh-key", repo.DeployKeyFile, "--interval", "2s", "--forge", "Gitea", "--forge-api", gitea.API,
			"--forge-token-file", s.Write("token", gitea.Token), "--ca-file", gitea.CAFile,
		}

		said.add(source.Add("", repo.SSH, append(flags, "--yes")...)).Exits(t, 1, fingerprint, "nothing was stored")
		said.add(source.Add("y\n", repo.SSH, append(flags, "--fingerprint", "SHA256:other")...)).Exits(t, 1, fingerprint)
		if name := source.Config().Spec.Name; name != "" {
			t.Fatalf("the config %s was stored", name)
		}

		said.add(source.Add("y\ny\n", repo.SSH, flags...)).Exits(t, 0, fingerprint, "1 stack Ready")
		pushGoodBadAndRevert(t, s, source, repo, first)
		wantNoPlaintext(t, s, said, gitea.Token, privatePart(repo.DeployKey))
	})
}

// pushGoodBadAndRevert goes on from a Source that has deployed the commit first.
func pushGoodBadAndRevert(t *testing.T, s *lab.Stack, source lab.Source, repo *lab.GiteaRepository, first string) {
	t.Helper()
	s.Runs("web", 2, "1")
	awaitStatuses(t, repo, source, first, "pending", "success")

	// The canary waits for a promotion, so that the test cannot miss it.
	stable := s.Mark()
	good := repo.Push(t, "Move to 2", webFiles(s, "TAG=2", "PROMOTE=Manual"))
	source.Await(good, v1alpha1.PhaseProgressing, "stackop promote "+s.Name)
	s.Runs("web-canary", 1, "2")
	stable.Untouched()
	awaitStatuses(t, repo, source, good, "pending")
	source.Run("status", "--wait").Exits(t, 7, "AwaitingPromotion")
	s.Do(v1alpha1.VerbPromote)
	source.Await(good, v1alpha1.PhaseReady)
	s.Runs("web", 2, "2")
	awaitStatuses(t, repo, source, good, "pending", "success")

	// Dokploy/dokploy#3987
	stable = s.Mark()
	bad := repo.Push(t, "Move to 3", webFiles(s, "TAG=3", "MODE=crash", "PROMOTE=Manual"))
	source.Await(bad, v1alpha1.PhaseFailed, "non-zero exit (1)")
	if cause := awaitStatuses(t, repo, source, bad, "pending", "failure"); !strings.Contains(cause, "non-zero exit (1)") {
		t.Errorf("the red status says %q", cause)
	}
	notAgain := noRerun(t, s, "web-canary")
	source.Run("sync").Exits(t, 3, "non-zero exit (1)")
	notAgain("another poll")
	wantSubmitted(t, source, first, good, bad)
	stable.Untouched()

	repo.Git(t, "revert", "--no-commit", bad)
	revert := repo.Push(t, "Go back to 2", nil)
	source.Await(revert, v1alpha1.PhaseReady)
	awaitStatuses(t, repo, source, revert, "pending", "success")
	stable.Untouched()
	wantSubmitted(t, source, first, good, bad, revert)

	type origin struct{ Source, Commit, Author, Note string }
	origins := []origin{
		{source.Name, first, "ops", "Add the shop"}, {source.Name, good, "ops", "Move to 2"},
		{source.Name, bad, "ops", "Move to 3"}, {source.Name, revert, "ops", "Go back to 2"},
	}
	history := s.Stackop("history", s.Name)
	for _, o := range origins {
		history.Exits(t, 0, o.Commit[:7]+" by ops: "+o.Note)
	}
	if diff := cmp.Diff(origins, document[[]origin](t, s.Stackop("history", s.Name, "-o", "json"), 0)); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}
	s.Stackop("status", s.Name).Exits(t, 0, revert[:7]+" by ops: Go back to 2")
	if diff := cmp.Diff(origins[3], document[origin](t, s.Stackop("status", s.Name, "-o", "json"), 0)); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
}

func TestSourceOutlivesKilledControllers(t *testing.T) {
	s := alone(t)
	gitea := s.Lab.StartGitea(t)
	source, repo := s.NewSource(), gitea.NewRepository(t, "shop")
	first := repo.Push(t, "Add the shop", webFiles(s))
	source.Add("y\n", repo.HTTPS, append(overHTTPS(s, gitea), "--interval", "1s")...).OK(t)
	controllers := map[*lab.Node][]string{}
	for _, manager := range s.Lab.Managers() {
		controllers[manager] = manager.ControllerContainers()
	}

	second := repo.Push(t, "Move to 2", webFiles(s, "TAG=2", "PROMOTE=Manual"))
	lab.Eventually(t, "the commit has a revision", func() error {
		if commits := source.Submitted(); !slices.Contains(commits, second) {
			return fmt.Errorf("only %q have", commits)
		}
		return nil
	})
	for manager, containers := range controllers {
		manager.Docker(append([]string{"kill", "-s", "KILL"}, containers...)...).OK(t)
	}

	s.Await(v1alpha1.PhaseAwaitingPromotion)
	awaitStatuses(t, repo, source, second, "pending")
	s.Do(v1alpha1.VerbPromote)
	// An answer to a Sync shows that a new replica has read the repository.
	source.Run("sync").Exits(t, 0, second[:7])
	s.Runs("web", 2, "2")
	awaitStatuses(t, repo, source, second, "pending", "success")
	wantSubmitted(t, source, first, second)
}

// It changes the controllers, so it has a swarm of its own.
func TestSourceHearsGiteasWebhook(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{})
	l.PushProbe(t, "1", "2")
	s := l.NewStack(t)
	controllers := func() swarm.Service {
		service, _, err := l.API(t).ServiceInspectWithRaw(t.Context(), v1alpha1.ControllerService, swarm.ServiceInspectOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return service
	}

	l.Install(t, 1, "--git-webhook-port", "8443")
	installed := controllers()
	want := []swarm.PortConfig{{Protocol: "tcp", TargetPort: 9000, PublishedPort: 8443, PublishMode: "ingress"}}
	if diff := cmp.Diff(want, installed.Endpoint.Ports); diff != "" {
		t.Fatalf("the controllers' ports (-want +got):\n%s", diff)
	}
	s.Stackop("install", "--git-webhook-port", "8443").Exits(t, 0, "up to date")
	s.Stackop("install").Exits(t, 0, "up to date")
	if controllers().Version != installed.Version {
		t.Error("installing again wrote to the controllers' service")
	}

	// The routing mesh needs IPVS, which a lab may lack. So a proxy on the node stands in for it.
	hooks := l.Nodes[0].ProxyToController(t, want[0].TargetPort)
	gitea := l.StartGitea(t)
	source, repo, said, secret := s.NewSource(), gitea.NewRepository(t, "shop"), &transcript{}, rand.Text()
	first := repo.Push(t, "Add the shop", webFiles(s))
	flags := append(overHTTPS(s, gitea), "--interval", "24h", "--webhook-secret-file", s.Write("hook", secret+"\n"))
	said.add(source.Add("y\n", repo.HTTPS, flags...)).Exits(t, 0, "/hooks/"+source.Name)
	repo.AddWebhook(t, hooks+"/hooks/"+source.Name, secret)

	second := repo.Push(t, "Move to 2", webFiles(s, "TAG=2"))
	source.Await(second, v1alpha1.PhaseReady)
	s.Runs("web", 2, "2")
	wantSubmitted(t, source, first, second)
	wantNoPlaintext(t, s, said, secret, gitea.Token)

	stable := s.Mark()
	s.Stackop("install", "--git-webhook-port", "0").OK(t)
	closed := controllers()
	if ports := closed.Endpoint.Ports; len(ports) > 0 {
		t.Errorf("the controllers still publish %v", ports)
	}
	if env := strings.Join(closed.Spec.TaskTemplate.ContainerSpec.Env, " "); strings.Contains(env, "WEBHOOK_LISTEN") {
		t.Errorf("the controllers still listen: %s", env)
	}
	stable.Untouched()
}
