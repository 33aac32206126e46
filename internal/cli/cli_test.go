package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/model"
)

const webFile = "services:\n  web:\n    image: app:1\n"

// user runs commands in this process, on a model swarm in which no controller answers.
type user struct {
	t     *testing.T
	swarm *model.Swarm
	stdin string
	// engine and input, if set, stand in for the swarm and for stdin.
	engine engine.Engine
	input  io.Reader
}

func newUser(t *testing.T) *user {
	t.Chdir(t.TempDir())
	// Whatever bypasses the model finds no engine, and none of the developer's settings.
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none.sock"))
	u := &user{t: t, swarm: model.New(model.Options{})}
	u.write("compose.yml", webFile)
	return u
}

func (u *user) write(name, content string) {
	u.t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

// run fails the test unless the command exits with code and prints each of words.
func (u *user) run(command string, code int, words ...string) (stdout string) {
	u.t.Helper()
	var out, errs bytes.Buffer
	s := newSession(cmp.Or[io.Reader](u.input, strings.NewReader(u.stdin)), &out, &errs)
	if u.swarm != nil {
		s.engine = func() (engine.Engine, error) { return cmp.Or[engine.Engine](u.engine, u.swarm), nil }
	}
	args := strings.Fields(command)
	got := s.run(u.t.Context(), append([]string{args[0], "--config", "docker-settings"}, args[1:]...))
	all := out.String() + errs.String()
	if got != code {
		u.t.Errorf("%s: exit %d, want %d\n%s", command, got, code, all)
	}
	for _, word := range words {
		if !strings.Contains(all, word) {
			u.t.Errorf("%s: no %q in\n%s", command, word, all)
		}
	}
	return out.String()
}

func (u *user) withController() *user {
	u.t.Helper()
	if err := lease.NewMembers(u.swarm, u.swarm, lease.Controller{ID: "a", Version: "v9", Node: "n1"}).Beat(u.t.Context()); err != nil {
		u.t.Fatal(err)
	}
	return u
}

func (u *user) withStatus(stack string, status v1alpha1.StackStatus) *user {
	u.t.Helper()
	labels, err := store.StatusLabels(stack, &status)
	if err == nil {
		_, err = u.swarm.CreateConfig(u.t.Context(), store.Labelled(store.StatusName(stack), labels))
	}
	if err != nil {
		u.t.Fatal(err)
	}
	return u
}

func (u *user) withShop() *user {
	return u.withController().withStatus("shop", v1alpha1.StackStatus{
		Phase: v1alpha1.PhaseReady, Revision: 4, StableRevision: 4,
		Revisions: []v1alpha1.RevisionStatus{{Number: 4, Phase: v1alpha1.PhaseReady}},
		Services:  map[string]*v1alpha1.ServiceStatus{"web": {Summary: "Ready 2/2"}},
	})
}

func (u *user) withService(name, image string, replicas uint64) *user {
	u.t.Helper()
	_, err := u.swarm.CreateService(u.t.Context(), swarm.ServiceSpec{
		Annotations:  swarm.Annotations{Name: "shop_" + name, Labels: map[string]string{v1alpha1.LabelNamespace: "shop"}},
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image}},
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: &replicas}},
	}, "")
	if err != nil {
		u.t.Fatal(err)
	}
	return u
}

func (u *user) stored(kind v1alpha1.Kind) int {
	configs, _ := u.swarm.Configs(u.t.Context(), engine.Filter{Labels: []string{v1alpha1.LabelKind + "=" + string(kind)}})
	return len(configs)
}

func TestEverydayMistakes(t *testing.T) {
	u := newUser(t).withShop()
	u.write("bad.yml", "services:\n  web:\n    imag: app:1\n")
	u.swarm.Writes()
	u.run("status shpo", exitOther, "there is no stack shpo; did you mean shop?")
	u.run("rollback billing", exitOther, "there are: shop")
	u.run("status ../info", exitOther, "not the name of a stack")
	u.run("status", exitOther, "For example: stackop status shop")
	u.run("hold shop --service wbe", exitOther, "did you mean web?")
	u.run("hold shop --service=", exitOther, "leave it out")
	u.run("rollback shop --revision 0", exitOther, "count from 1")
	u.run("ls -o yaml", exitOther, "use text or json")
	u.run("rm shop", exitOther, "delete")
	u.run("apply shop", exitOther, "with -c")
	u.run("apply compose.yml shop", exitOther, "-c compose.yml")
	u.run("apply -c compose.yml", exitInvalid, "no name")
	u.run("apply -c compose.yml --resolve-image sometimes shop", exitOther, "always, changed or never")
	u.run("apply -c bad.yml shop", exitInvalid, "bad.yml: line 3", "image")
	u.run("install --replicas 0", exitOther, "uninstall")
	u.run("delete shop", exitOther, "1 service of shop", "--yes")
	if writes := u.swarm.Writes(); len(writes) > 0 {
		t.Errorf("a mistake wrote %v", writes.Strings())
	}
}

func TestWithNoEngine(t *testing.T) {
	u := newUser(t)
	u.swarm = nil
	u.run("ls", exitOther, "none.sock", "Start Docker")
	u.run("ls --context nowhere", exitOther, "docker context ls")
	u.run("version", exitOK, "Client:", "could not be asked")
	u.run("validate -f compose.yml shop", exitOK, "1 service")
	u.run("validate -c compose.yml", exitOK, "1 service")
}

func TestExplain(t *testing.T) {
	for text, want := range map[string]string{
		"permission denied while trying to connect to the Docker daemon socket at unix:///x":                  "docker group",
		`list the controllers: This node is not a swarm manager. Use "docker swarm init"`:                     "not in a swarm",
		"This node is not a swarm manager. Worker nodes can't be used to view or modify cluster state.":       "is a worker",
		"The swarm does not have a leader. It's possible that too few managers are online.":                   "more than half",
		`Swarm is encrypted and needs to be unlocked before it can be used. Please use "docker swarm unlock"`: "locked",
	} {
		if got := explain(errors.New(text)); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %q, want %q in it", text, got, want)
		}
	}
	if got := explain(fmt.Errorf("cannot store the revision: %w", context.Canceled)); got != "interrupted" {
		t.Errorf("a cancelled call reads %q", got)
	}
}

func TestNothingIsStoredForNoController(t *testing.T) {
	u := newUser(t).withStatus("shop", v1alpha1.StackStatus{Phase: v1alpha1.PhaseReady})
	u.write("password", "hunter2")
	u.write("secret.yml", webFile+"    secrets: [password]\nsecrets:\n  password: {file: password}\n")
	u.swarm.Writes()
	u.run("apply -c compose.yml shop", exitNoController, "stackop install")
	u.run("apply --detach -c secret.yml shop", exitNoController,
		"Error: no controller is running, so nothing was stored. Run `stackop install`.")
	u.run("delete --yes shop", exitNoController)
	u.run("ls", exitOK, "shop", "no controller is running")
	if writes := u.swarm.Writes(); len(writes) > 0 {
		t.Errorf("wrote %v", writes.Strings())
	}
}

func TestApplyStoresEqualInputOnce(t *testing.T) {
	u := newUser(t).withController()
	u.run("apply -d -c compose.yml shop", exitOK, "Stored")
	u.stdin = webFile
	u.run("deploy -d -c - shop", exitOK, "no new one")
	u.run("apply --timeout 1ms -c compose.yml shop", exitTimedOut, "goes on", "stackop abort shop")
	if n := u.stored(v1alpha1.KindStack); n != 1 {
		t.Errorf("%d revisions", n)
	}
	u.run("apply -d --prune -c compose.yml shop", exitOK, "Stored")
}

func TestRenderNeverPrintsASecret(t *testing.T) {
	u := newUser(t)
	u.write("password", "hunter2")
	u.stdin = webFile + "    secrets: [password]\nsecrets:\n  password: {file: password}\n"
	online := u.run("render -c - shop", exitOK, "docker secret create")
	u.swarm = nil
	offline := u.run("render -c - shop", exitOK, "docker secret create", "salt")
	for _, manifest := range []string{online, offline} {
		if strings.Contains(manifest, "hunter2") || !strings.Contains(manifest, "kind: Stack") {
			t.Errorf("rendered:\n%s", manifest)
		}
	}
}

func TestCompletion(t *testing.T) {
	u := newUser(t).withShop()
	u.run("__complete status s", exitOK, "shop\tReady")
	u.run("__complete hold shop --service w", exitOK, "web\tReady 2/2")
	u.run("__complete rollback shop --revision=", exitOK, "4\tReady")
}

func TestFinalMessages(t *testing.T) {
	status := &v1alpha1.StackStatus{Revision: 7, StableRevision: 6}
	for result, want := range map[client.RevisionState]struct {
		code  int
		words string
	}{
		client.Ready:             {0, "Revision 7 of shop is Ready"},
		client.Removed:           {1, "removed"},
		client.Invalid:           {2, "the cause"},
		client.Failed:            {3, "Revision 6 stays in force.\nthe cause\n\n  stackop retry shop"},
		client.Superseded:        {4, "stackop history shop"},
		client.AwaitingPromotion: {7, "stackop promote shop --revision 7"},
	} {
		var out bytes.Buffer
		message, code := finalMessage("shop", client.RevisionResult{State: result, Status: status, Revision: v1alpha1.RevisionStatus{Number: 7, Message: "the cause"}})
		newSession(nil, &out, &out).out.FinalMessage(message)
		if code != want.code || !strings.Contains(out.String(), want.words) {
			t.Errorf("want exit %d and %q, got %d and\n%s", want.code, want.words, code, &out)
		}
	}
}

func TestAWarningIsSaidOnce(t *testing.T) {
	var out bytes.Buffer
	s := newSession(nil, &out, &out)
	s.warn("compose.yml: line 4: services.web.ports: public", "compose.yml: line 5: services.web.ports: public")
	s.warn("line 12: services.web.ports: public", "web: deploys by tag")
	if got := strings.Count(out.String(), "Warning:"); got != 3 {
		t.Errorf("got\n%s", &out)
	}
}

func TestEveryCommandHasAnExampleAndIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	root := newRoot(newSession(nil, nil, nil))
	commands := root.Commands()
	for _, cmd := range root.Commands() {
		commands = slices.Concat(commands, cmd.Commands())
	}
	for _, cmd := range commands {
		if cmd.Hidden {
			continue
		}
		if !bytes.Contains(manual, []byte("`"+strings.TrimPrefix(cmd.CommandPath(), "stackop "))) {
			t.Errorf("docs/cli.md lacks %s", cmd.Name())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !bytes.Contains(manual, []byte("--"+flag.Name)) {
				t.Errorf("docs/cli.md lacks %s --%s", cmd.Name(), flag.Name)
			}
		})
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.Name())
		}
		for example := range strings.Lines(cmd.Example) {
			if err := parses(example); err != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

// parses checks stackop's part of a pipeline.
func parses(example string) error {
	_, example, _ = strings.Cut(example, "stackop ")
	words, err := shlex.Split(example[:strings.IndexAny(example+"|", "|<>")])
	if err != nil {
		return err
	}
	cmd, args, err := newRoot(newSession(nil, nil, nil)).Find(words)
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
