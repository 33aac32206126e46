package formats

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

var capture = flag.Bool("capture", false, "write the sample of the current format, from a real engine")

const everything = `
	version: "3.8"
	x-stackop:
	  rollout: {soak: 1s, promote: Manual}
	services:
	  db:
	    image: ${IMAGE}:1
	    volumes: [data:/data]
	    secrets: [password]
	  migrate:
	    image: ${IMAGE}:1
	    environment: {MODE: job, AFTER: 1s, STEP: "${STEP:-1}"}
	    depends_on: [db]
	    deploy: {mode: replicated-job}
	  cron:
	    image: ${IMAGE}:1
	    deploy: {replicas: 0, restart_policy: {condition: none}}
	  web:
	    image: ${IMAGE}:${TAG:-1}
	    depends_on: [migrate]
	    configs: [page]
	    deploy: {replicas: 2, labels: {team: shop}}
	volumes: {data: {}}
	configs: {page: {file: ./page}}
	secrets: {password: {file: ./password}}`

func TestCapture(t *testing.T) {
	if !*capture {
		t.Skip("only with -capture")
	}
	l := lab.Start(t, lab.Options{})
	e, ctx := l.Engine(t), t.Context()
	registry := l.StartRegistry(t, "sample")
	image := registry.PushProbe(t, "1")
	registry.PushProbe(t, "2")
	image = "IMAGE=" + image[:len(image)-len(":1")]

	// The key is made here, because `install` would keep it where only a controller can read it.
	identity, dir := must(age.GenerateX25519Identity()), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, secrets.KeyTarget), []byte(identity.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	must(e.CreateConfig(ctx, swarm.ConfigSpec{Data: []byte(identity.Recipient().String()), Annotations: swarm.Annotations{
		Name: secrets.KeyName, Labels: map[string]string{v1alpha1.LabelKind: string(v1alpha1.KindCluster), v1alpha1.LabelFormat: "1"},
	}}))
	l.Nodes[0].RunController(t, "--secrets-dir", dir)
	lab.Eventually(t, "the controller is live", func() error { return l.Stackop("doctor").Err() })

	s := l.NewStack(t)
	s.Name, s.Shell = stack, registry.Login(t).In(s.Dir)
	s.Write("page", "one")
	s.Write("password", "sample")
	s.Docker("stack", "deploy", "--with-registry-auth", "-c", s.Write("stock.yml", s.Compose(everything, image)), stack).OK(t)
	s.AwaitRunning("web", 2)
	apply := func(vars ...string) lab.Result {
		return s.Stackop(append(s.ApplyArgs(everything, append(vars, image)...), "--adopt", "--with-registry-auth")...)
	}
	apply().OK(t)
	s.Write("page", "two")
	apply("STEP=2").Exits(t, 7)
	s.Stackop("promote", "--wait", stack).OK(t)
	s.Stackop("hold", "--service", "db", stack).OK(t)
	apply("STEP=2", "TAG=2").Exits(t, 7)

	all := engine.Filter{}
	taken := sample{
		Key:        []byte(identity.String()),
		AllConfigs: must(e.Configs(ctx, all)), AllSecrets: must(e.Secrets(ctx, all)), AllServices: must(e.Services(ctx, all)),
		AllTasks: must(e.Tasks(ctx, all)), AllNetworks: must(e.Networks(ctx, all)),
	}
	for _, node := range must(e.Nodes(ctx)) {
		taken.AllNodes = append(taken.AllNodes, swarm.Node{
			ID: node.ID, Spec: node.Spec, Status: node.Status, Description: swarm.NodeDescription{Hostname: node.Description.Hostname},
		})
	}
	path := fmt.Sprintf("testdata/format-%d.json", v1alpha1.Format)
	if err := os.WriteFile(path, must(json.MarshalIndent(taken, "", " ")), 0o644); err != nil {
		t.Fatal(err)
	}
}
