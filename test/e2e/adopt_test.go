package e2e

import (
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

func TestAdoptionRestartsNothing(t *testing.T) {
	s := sideBySide(t)
	image := lab.Registry + "/" + s.Name + ":latest"
	s.Lab.PushProbeAs(t, image, "1")
	writeContent(s, "first", "token")
	file := s.Write("stack.yml", s.Expand(`
		x-stackop: {rollout: {soak: 2s}}
		services:
		  web:
		    image: ${IMAGE}
		    configs: [site]
		    deploy: {replicas: 2}
		  api:
		    image: ${IMAGE}
		    secrets: [token]
		    volumes: [data:/data]
		  job:
		    image: ${IMAGE}
		    environment: {MODE: job}
		    deploy: {mode: replicated-job}
		configs: {site: {file: ./site.conf}}
		secrets: {token: {file: ./token.txt}}
		volumes: {data: {}}`, "IMAGE="+image))
	s.Docker("stack", "deploy", "--detach=false", "-q", "-c", file, s.Name).OK(t)
	s.Lab.PushProbeAs(t, image, "2")
	all, job, pinned := s.Mark(), s.Mark("job"), containerOf(s, "web").Image

	s.Stackop("apply", "-c", file, s.Name).Exits(t, 3, "adopt")
	all.Untouched()

	s.Stackop("apply", "--adopt", "-c", file, s.Name).OK(t)
	all.SameTasks()
	job.Untouched()
	if label(t, s, "service", s.Full("web"), v1alpha1.LabelSpecHash) == "" {
		t.Error("the adopted service has no hash")
	}

	others := s.Mark("api", "job")
	s.Write("site.conf", "second")
	s.Stackop("apply", "-c", file, s.Name).OK(t)
	others.Untouched()
	if content, now := mounted(t, s), containerOf(s, "web").Image; content != "second" || now != pinned {
		t.Errorf("web mounts %q and runs %s, want the edit and %s", content, now, pinned)
	}
}

func TestServiceOfNoStackIsNeverAdopted(t *testing.T) {
	s := sideBySide(t)
	s.Docker("service", "create", "-d", "--name", s.Full("web"), "--replicas", "0", lab.Probe("1")).OK(t)
	foreign := s.Mark()

	s.Store(`
		x-stackop: {adopt: true}
		services: {web: {image: "${PROBE}:2"}}`).Await(v1alpha1.PhaseFailed, "web")
	s.Do(v1alpha1.VerbDelete)

	foreign.Untouched()
	s.Docker("service", "rm", s.Full("web")).OK(t)
}
