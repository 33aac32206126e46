package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

// privateStack runs on the worker. The lab's pushes reach no node, so that node has to pull.
const privateStack = `
	services:
	  web:
	    image: ${IMAGE}
	    deploy:
	      placement: {constraints: [node.role==worker]}`

func applyAs(user lab.Shell, s *lab.Stack, template string, vars ...string) lab.Result {
	return user.Stackop(append(s.ApplyArgs(template, vars...), "--with-registry-auth")...)
}

// pushOwn pushes an image whose digest no node has from another test.
func pushOwn(t *testing.T, s *lab.Stack, registry *lab.OwnRegistry, version string) (variable, tag string) {
	t.Helper()
	tag = s.Name + "-" + version
	return "IMAGE=" + registry.PushProbe(t, tag), tag
}

func TestSealedCredentialsReachWorkersAndCanaries(t *testing.T) {
	s := sideBySide(t)
	registry := s.Lab.StartRegistry(t, "open-sesame")
	user := registry.Login(t)
	first, _ := pushOwn(t, s, registry, "1")
	second, tag := pushOwn(t, s, registry, "2")
	applyAs(user, s, privateStack, first).OK(t)

	// The credentials stay with the stack, so the stock CLI's revision has them too.
	revision := s.Store(privateStack, second)
	s.AwaitRunning("web-canary", 1)
	revision.Await(v1alpha1.PhaseReady)

	s.Runs("web", 1, tag)
	wantHidden(t, s, "open-sesame")
}

// moby/moby#31063
func TestChangedTokenReachesTheServiceWithNoRestart(t *testing.T) {
	s := sideBySide(t)
	registry := s.Lab.StartRegistry(t, "old-token")
	image, tag := pushOwn(t, s, registry, "1")
	const compose = `
		services:
		  web:
		    image: ${IMAGE}
		    deploy: {placement: {max_replicas_per_node: 1}}`
	applyAs(registry.Login(t), s, compose, image).OK(t)
	stable := s.Mark()
	applyAs(registry.Login(t), s, compose, image).OK(t)
	reconcile(s)
	stable.Untouched()

	registry.SetPassword(t, "new-token")
	version := s.Service("web").Version
	applyAs(registry.Login(t), s, compose, image).OK(t)
	lab.Eventually(t, "the new token is written", func() error {
		if s.Service("web").Version == version {
			return fmt.Errorf("the service is still at version %d", version.Index)
		}
		return nil
	})
	stable.SameTasks()

	first := s.Running("web")[0]
	s.Edit(t, "service", "scale", "-d", fmt.Sprint(s.Full("web"), "=", len(s.Lab.Nodes)))
	tasks := s.AwaitRunning("web", len(s.Lab.Nodes))
	s.Runs("web", len(s.Lab.Nodes), tag)
	if !slices.ContainsFunc(tasks, func(task swarm.Task) bool { return task.ID == first.ID }) {
		t.Error("the first task was replaced")
	}
}

// moby/moby#31819
func TestDeniedImageFailsWithTheRegistrysWords(t *testing.T) {
	s := sideBySide(t)
	denied, _ := pushOwn(t, s, s.Lab.StartRegistry(t, "open-sesame"), "2")
	s.Apply(privateStack, "IMAGE="+lab.Probe("1")).OK(t)
	stable := s.Mark()

	s.Apply(privateStack, denied).Exits(t, 3, "no basic auth credentials")

	stable.Untouched()
}
