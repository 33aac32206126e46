package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// stalling is an engine that answers some calls, and then no more. It has no time limit of its own.
type stalling struct {
	engine.Engine
	answers atomic.Int32
}

func stall[T any](ctx context.Context, s *stalling, call func() (T, error)) (none T, _ error) {
	if s.answers.Add(-1) >= 0 {
		return call()
	}
	<-ctx.Done()
	return none, engine.WrapError(engine.ErrUnknownOutcome, ctx.Err().Error(), ctx.Err())
}

func (s *stalling) Info(ctx context.Context) (engine.Info, error) {
	return stall(ctx, s, func() (engine.Info, error) { return s.Engine.Info(ctx) })
}

func (s *stalling) Config(ctx context.Context, name string) (swarm.Config, error) {
	return stall(ctx, s, func() (swarm.Config, error) { return s.Engine.Config(ctx, name) })
}

func (s *stalling) Configs(ctx context.Context, filter engine.Filter) ([]swarm.Config, error) {
	return stall(ctx, s, func() ([]swarm.Config, error) { return s.Engine.Configs(ctx, filter) })
}

func (s *stalling) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	return stall(ctx, s, func() (string, error) { return s.Engine.CreateConfig(ctx, spec) })
}

func (s *stalling) CreateSecret(ctx context.Context, spec swarm.SecretSpec) (string, error) {
	return stall(ctx, s, func() (string, error) { return s.Engine.CreateSecret(ctx, spec) })
}

func (s *stalling) Services(ctx context.Context, filter engine.Filter) ([]swarm.Service, error) {
	return stall(ctx, s, func() ([]swarm.Service, error) { return s.Engine.Services(ctx, filter) })
}

func (s *stalling) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	return stall(ctx, s, func() (engine.Image, error) { return s.Engine.ResolveImage(ctx, reference, auth) })
}

// stalledUser has an engine that answers this many calls.
func stalledUser(t *testing.T, answers int) *user {
	u := newUser(t).withShop()
	u.write("password", "hunter2")
	u.write("secret.yml", webFile+"    secrets: [password]\nsecrets:\n  password: {file: password}\n")
	e := &stalling{Engine: u.swarm}
	e.answers.Store(int32(answers))
	u.engine = e
	return u
}

// timesOut is for virtual time, on which a command ends exactly when it should.
func (u *user) timesOut(limit time.Duration, command string, words ...string) {
	u.t.Helper()
	began := time.Now()
	u.run(command, exitTimedOut, append(words, "timed out after "+limit.String())...)
	if took := time.Since(began); took < limit || took > limit+lastWords {
		u.t.Errorf("%s took %s", command, took)
	}
}

func TestTimeoutCoversEveryCallOfACommand(t *testing.T) {
	// By its last call here, each has begun to wait.
	for command, calls := range map[string]int{"apply -c secret.yml shop": 16, "delete --yes shop": 5, "rollback --wait shop": 5} {
		for answers := range calls {
			t.Run(fmt.Sprint(command, " after ", answers), func(t *testing.T) {
				stalledUser(t, answers).run(command+" --timeout 30ms", exitTimedOut, "timed out after 30ms")
			})
		}
	}
}

func TestCommandThatOnlyReadsNeverHangs(t *testing.T) {
	for _, command := range []string{
		"status shop", "ls", "history shop", "export shop", "doctor", "plan -c secret.yml shop",
		"plan --detailed-exitcode -c compose.yml shop",
	} {
		t.Run(command, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				u := stalledUser(t, 0)
				u.timesOut(readTimeout, command)
				u.timesOut(time.Second, command+" --timeout 1s")
			})
		})
	}
}

func TestTimeoutCoversStandardInput(t *testing.T) {
	for command, words := range map[string]string{"apply -c - shop": "standard input", "delete shop": "nothing was deleted"} {
		synctest.Test(t, func(t *testing.T) {
			u := newUser(t).withShop()
			silent, _ := io.Pipe()
			u.input = silent
			u.timesOut(time.Second, command+" --timeout 1s", words)
			_ = silent.Close()
		})
	}
}

// noLogs is an engine whose logs never come.
type noLogs struct{ engine.Engine }

func (noLogs) ReadLogs(ctx context.Context, _ string, _ engine.LogOptions, _ func(engine.LogLine)) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestTimeoutCutsTheLogsShortAndKeepsTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t).withController()
		id := u.withManifest(nil)
		u.withStatus("shop", v1alpha1.StackStatus{
			Phase: v1alpha1.PhaseFailed, Revision: 1,
			Revisions: []v1alpha1.RevisionStatus{{Number: 1, ID: id, Phase: v1alpha1.PhaseFailed, Message: "web crashed"}},
			Services:  map[string]*v1alpha1.ServiceStatus{"web": {Change: &v1alpha1.Change{Stage: v1alpha1.StageFailed}}},
		})
		u.withService("web", "app:1", 1)
		u.engine = noLogs{u.swarm}
		began := time.Now()
		u.run("status --wait --timeout 1s shop", exitFailed, "web crashed", "docker service ps --no-trunc shop_web")
		if took := time.Since(began); took > time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

// The real client, on a socket that takes requests and answers none.
func TestTimeoutCoversConnecting(t *testing.T) {
	u := newUser(t)
	dir, err := os.MkdirTemp("", "engine") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	listener, err := net.Listen("unix", filepath.Join(dir, "sock"))
	if err != nil {
		t.Fatal(err)
	}
	server := http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()
	t.Setenv("DOCKER_HOST", "unix://"+listener.Addr().String())
	u.swarm = nil

	for _, cmd := range newRoot(newSession(nil, nil, nil)).Commands() {
		if cmd.Flags().Lookup("timeout") == nil {
			continue
		}
		command := strings.NewReplacer("FILE...", "compose.yml", "[STACK]", "shop", "STACK", "shop",
			"A [B]", "1", "SERVICE=N...", "web=1").Replace(cmd.Use)
		u.run(command+" --timeout 50ms", exitTimedOut, "timed out after 50ms")
	}
}

func (u *user) withManifest(labels map[string]string) (id string) {
	u.t.Helper()
	ctx := u.t.Context()
	id, err := u.swarm.CreateConfig(ctx, store.Labelled("shop-v1", nil))
	if err == nil {
		u.swarm.Advance(time.Second)
		config, _ := u.swarm.Config(ctx, id)
		err = u.swarm.LabelConfig(ctx, config, store.Stamp(labels, v1alpha1.KindStack, "shop"))
	}
	if err != nil {
		u.t.Fatal(err)
	}
	return id
}

// withHeartbeat is a controller that stays alive, and answers nothing.
func (u *user) withHeartbeat() *user {
	u.withController()
	go func() {
		for {
			select {
			case <-u.t.Context().Done():
				return
			case <-time.After(5 * time.Second):
				if beat, err := u.swarm.Config(u.t.Context(), v1alpha1.ControllerNamePrefix+"a"); err == nil {
					_ = u.swarm.LabelConfig(u.t.Context(), beat, beat.Spec.Labels)
				}
			}
		}
	}()
	return u
}

func TestStackWithAManifestAndNoStatusEndsEveryCommand(t *testing.T) {
	for words, labels := range map[string]map[string]string{
		"has had no status for 2m0s":              nil,
		"cannot go on with shop: a name is taken": {v1alpha1.LabelBlocked: "a name is taken"},
		"Invalid: stack Shop exists": {
			v1alpha1.LabelIndex: "1", v1alpha1.LabelPhase: string(v1alpha1.PhaseInvalid), v1alpha1.LabelMessage: "stack Shop exists",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			u := newUser(t).withHeartbeat()
			u.withManifest(labels)
			for _, command := range []string{"status", "status --wait", "history", "export", "delete --yes"} {
				u.run(command+" shop", exitOther, words)
			}
		})
	}
}

func TestBlockedStackShowsInEveryView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const words = "the controllers cannot go on with shop: every pass fails"
		u := newUser(t).withHeartbeat().withStatus("shop", v1alpha1.StackStatus{Phase: v1alpha1.PhaseReady})
		u.withManifest(map[string]string{v1alpha1.LabelBlocked: "every pass fails"})
		u.run("ls", exitOK, words)
		u.run("status shop", exitOK, words)
		if document := u.run("status -o json shop", exitOK); !strings.Contains(document, words) {
			t.Errorf("the document is %s", document)
		}
		u.run("doctor", exitOther, words)
		u.run("apply -q --timeout 10s -c compose.yml shop", exitTimedOut, "Warning: "+words)
		u.run("apply -c compose.yml shop", exitOther, "Error: "+words, "goes on once that is fixed")
		u.run("delete --yes shop", exitOther, "Error: "+words)
	})
}

func TestDoctorNamesAConfigThatHasOneOfOurNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t).withHeartbeat()
		for name, labels := range map[string]map[string]string{
			store.StatusName("shop"): nil, store.LeasesName("blog"): nil,
			store.StatusName("next"): {v1alpha1.LabelKind: "Status", v1alpha1.LabelStack: "next", v1alpha1.LabelFormat: "99"},
		} {
			if _, err := u.swarm.CreateConfig(t.Context(), store.Labelled(name, labels)); err != nil {
				t.Fatal(err)
			}
		}
		u.run("doctor", exitOther, "docker config rm stackop.status.shop", "docker config rm stackop.leases.blog",
			"the status of next is from a newer stackop")
	})
}
