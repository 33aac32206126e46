package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

func TestControllersAreSpreadAndConfined(t *testing.T) {
	s := sideBySide(t)
	for _, node := range s.Lab.Nodes {
		for _, container := range node.ControllerContainers() {
			if !node.Manager {
				t.Errorf("a controller runs on the worker %s", node.Name)
			}
			node.Docker("inspect", "-f", "{{.State.Health.Status}} {{.HostConfig.ReadonlyRootfs}} {{.HostConfig.CapDrop}}", container).
				Exits(t, 0, "healthy true [ALL]")
			for line := range strings.Lines(node.Docker("logs", container).Exits(t, 0).Output()) {
				if !json.Valid([]byte(line)) {
					t.Fatalf("the controller on %s logged a line that is not JSON: %s", node.Name, line)
				}
			}
		}
	}
	for _, manager := range s.Lab.Managers() {
		if n := len(manager.ControllerContainers()); n != 1 {
			t.Errorf("%s runs %d controllers", manager.Name, n)
		}
	}
}

func TestControllersHandOverAndRestartWithoutAWrite(t *testing.T) {
	s := alone(t)
	s.Deploy(webStack)
	stable := s.Mark()
	revision := s.Store(webStack, "TAG=2", "PROMOTE=Manual")
	s.AwaitRunning("web-canary", 1)
	canary := s.Mark("web-canary")

	t.Logf("takeover after SIGTERM: %s", takeOver(t, s, "TERM"))
	s.Lab.AwaitControllers(t, replicas)
	s.Lab.RestartControllers(t)

	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	s.Do(v1alpha1.VerbHold) // an answer shows that a new replica has looked at the stack
	stable.Untouched()
	canary.Untouched()
}

// otherRelease returns a stackop that runs as this one does, and gives another image.
func otherRelease(t *testing.T, s *lab.Stack) string {
	t.Helper()
	binary, err := os.ReadFile(s.Lab.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(s.Dir, "stackop")
	if err := os.WriteFile(path, append(binary, "another release"...), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// It changes the controllers, so it has a swarm of its own, which spares the others a wait.
func TestInstallUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{Managers: 1, Workers: 1})
	s := l.NewStack(t)
	controllers := func() []string { return l.Nodes[0].ControllerContainers() }

	// The controllers get a login as a swarm secret, and the stock CLI does the rest.
	registry := l.StartRegistry(t, "open-sesame")
	first, _ := pushOwn(t, s, registry, "1")
	second, tag := pushOwn(t, s, registry, "2")
	login := filepath.Join(s.Dir, "login")
	s.WithStdin("open-sesame").Docker("--config", login, "login", "-u", lab.RegistryUser, "--password-stdin", registry.Host).OK(t)
	s.Docker("secret", "create", "logins", filepath.Join(login, "config.json")).OK(t)
	l.Install(t, 2, "--registry-auth-secret", "logins")
	const compose = "x-stackop: {rollout: {promote: Manual}}" + privateStack
	s.Deploy(compose, first)
	stable, old := s.Mark(), controllers()

	// The same release again changes nothing.
	s.Stackop("install").Exits(t, 0, "up to date")
	if now := controllers(); !slices.Equal(now, old) {
		t.Fatalf("installing again replaced the controllers %s with %s", old, now)
	}

	// An upgrade in the middle of a canary.
	revision := s.Store(compose, second)
	s.AwaitRunning("web-canary", 1)
	canary := s.Mark("web-canary")
	s.Run(otherRelease(t, s), "install").OK(t)
	l.AwaitControllers(t, 2)
	if now := controllers(); slices.Contains(now, old[0]) || slices.Contains(now, old[1]) {
		t.Fatalf("the upgrade kept one of the controllers %s: %s", old, now)
	}
	revision.Await(v1alpha1.PhaseAwaitingPromotion)
	stable.Untouched()
	canary.Untouched()

	// Uninstall leaves the workloads, and says so.
	s.Stackop("uninstall").Exits(t, 0, s.Name, s.Full("web-canary"))
	if left := controllers(); len(left) > 0 {
		t.Fatalf("the controllers %s still run", left)
	}
	s.Stackop("promote", s.Name).Exits(t, 6)
	stable.Untouched()
	canary.Untouched()

	// A later install, with no registry this time, carries on from there.
	s.Stackop("install", "--registry-auth-secret", "logins").OK(t)
	stable.Untouched()
	s.Do(v1alpha1.VerbPromote)
	revision.Await(v1alpha1.PhaseReady)
	s.Runs("web", 1, tag)
}
