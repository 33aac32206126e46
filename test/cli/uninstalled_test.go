package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/lab"
)

// uninstalled is what some commands did on the shared lab before it had controllers.
type uninstalled struct {
	plan, refusedPlan, apply, status, doctor lab.Result
	objects                                  int
}

var beforeInstall uninstalled

func lookBeforeInstall(t testing.TB, l *lab.Lab) (seen uninstalled) {
	dir := t.TempDir()
	file := "services:\n  web:\n    image: " + lab.Probe("1") + "\n    network_mode: none\n    deploy: {replicas: 0}\n"
	for name, content := range map[string]string{
		"stock.yml":  file,
		"secret.yml": file + "    secrets: [password]\nsecrets:\n  password: {file: password}\n",
		"password":   "hunter2",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	user := l.In(dir)
	user.Docker("stack", "deploy", "-c", "stock.yml", "legacy").OK(t)
	defer user.Docker("stack", "rm", "legacy")

	seen.plan = user.Stackop("plan", "--adopt", "-c", "stock.yml", "legacy")
	seen.refusedPlan = user.Stackop("plan", "-c", "secret.yml", "legacy")
	seen.apply = user.Stackop("apply", "--adopt", "-c", "secret.yml", "legacy")
	seen.status = user.Stackop("status", "legacy")
	seen.doctor = user.Stackop("doctor")

	configs, err := l.Engine(t).Configs(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	secrets, err := l.Engine(t).Secrets(t.Context(), engine.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	seen.objects = len(configs) + len(secrets)
	return seen
}

func TestBeforeInstall(t *testing.T) {
	t.Parallel()
	shared.Get(t)
	seen := beforeInstall
	seen.plan.Exits(t, 0, "web: adopt", "No task restarts")
	seen.refusedPlan.Exits(t, 3, "adopt")
	seen.apply.Exits(t, 6, "stackop install")
	seen.status.Exits(t, 1, "does not manage", "--adopt")
	seen.doctor.Exits(t, 1, "no controller is installed", "stackop install")
	if seen.objects > 0 {
		t.Errorf("%d configs and secrets were stored", seen.objects)
	}
}
