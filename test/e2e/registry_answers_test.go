package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

const imageOnlyStack = `
	services:
	  web:
	    image: ${IMAGE}
	    deploy: {replicas: 0}`

func TestRateLimitedImageIsPinnedAndThenCostsNoPull(t *testing.T) {
	s := sideBySide(t)
	registry := s.Lab.StartMeteredRegistry(t)
	digest := s.Lab.PushProbeAs(t, lab.Probe(s.Name), "1")
	apply := s.ApplyArgs(imageOnlyStack, "IMAGE="+registry.Probe(s.Name))
	costsNoPull := func(what string, asks bool) {
		t.Helper()
		if heads, pulls := registry.Requests(); pulls > 0 || (heads > 0) != asks {
			t.Errorf("%s made %d HEADs and %d pulls", what, heads, pulls)
		}
	}

	registry.Refuse(lab.RateLimit(1))
	s.Stackop(apply...).OK(t)
	if image := s.Service("web").Spec.TaskTemplate.ContainerSpec.Image; !strings.HasSuffix(image, digest) {
		t.Errorf("the image is %s", image)
	}
	registry.Requests()

	s.StackopNearby(apply...).OK(t)
	costsNoPull("an unchanged apply", true)
	s.Stackop(apply...).Exits(t, 0, "cannot ask the registry")
	costsNoPull("one from another network", false)

	s.Lab.PushProbeAs(t, lab.Probe(s.Name), "2")
	s.StackopNearby(apply...).Exits(t, 0, "has moved, and the old digest stays pinned")
	costsNoPull("one after the tag has moved", true)

	always := append(apply, "--resolve-image", "always")
	s.StackopNearby(always...).OK(t)
	registry.Requests()
	s.StackopNearby(always...).Exits(t, 0, "no new one")
	costsNoPull("one that would follow the tag", true)
}

func TestPlanNamesADigestThatTheRegistryLacks(t *testing.T) {
	s := sideBySide(t)
	file := s.Write("compose.yml", s.Compose(imageOnlyStack, "IMAGE="+lab.Probe("1")+"@sha256:"+strings.Repeat("0", 64)))

	s.Stackop("plan", "-c", file, s.Name).Exits(t, 0, "not offered by its registry", "manifest unknown")
}

// The controllers' secret is a setting of the whole swarm, so this has a lab of its own.
func TestExpiredLoginGivesWayToTheControllers(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{})
	registry := l.StartRegistry(t, "old-token")
	logins := fmt.Sprintf(`{"auths": {%[1]q: {"username": %[2]q, "password": "new-token"}, "https://%[1]s/v1/": {"username": %[2]q, "password": "stale"}}}`,
		registry.Host, lab.RegistryUser)
	l.WithStdin(logins).Docker("secret", "create", "logins", "-").OK(t)
	l.Install(t, 1, "--registry-auth-secret", "logins")
	s := l.NewStack(t)
	const compose = `
		services:
		  web:
		    image: ${IMAGE}
		  other:
		    image: ${OTHER}`
	first, second := registry.PushProbe(t, "1"), registry.PushProbe(t, "2")
	applyAs(registry.Login(t), s, compose, "IMAGE="+first, "OTHER="+first).OK(t)
	stable, version := s.Mark("web"), s.Service("web").Version

	registry.SetPassword(t, "new-token")
	apply := s.ApplyArgs(compose, "IMAGE="+first, "OTHER="+second)
	s.Stackop(apply...).Exits(t, 3, "stackop logout "+s.Name+" "+registry.Host, "docker config rm stackop.credentials.")
	s.Stackop("logout", s.Name, registry.Host).OK(t)

	lab.Eventually(t, "the controllers' login is written", func() error {
		if s.Service("web").Version == version {
			return fmt.Errorf("the service is still at version %d", version.Index)
		}
		return nil
	})
	s.Stackop(apply...).OK(t)
	s.Await(v1alpha1.PhaseReady)
	s.Runs("other", 1, "2")
	stable.SameTasks()
}
