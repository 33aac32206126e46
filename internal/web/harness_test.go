package web

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docker/docker/api/types/swarm"
	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/manager"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/web/access"
	"github.com/stackop/stackop/test/lab"
	"github.com/stackop/stackop/test/model"
)

// watched is the swarm as the page reaches it. It has the calls that the page is meant to make, and any other panics.
type watched struct {
	engine.Engine
	swarm         *model.Swarm
	reads, writes atomic.Int32
	// fault, if set, is called before each read, and its error is the answer.
	fault atomic.Pointer[func(context.Context) error]
	deaf  atomic.Bool
}

func read[A, R any](ctx context.Context, w *watched, call func(context.Context, A) (R, error), argument A) (none R, _ error) {
	w.reads.Add(1)
	if fault := w.fault.Load(); fault != nil {
		return none, (*fault)(ctx)
	}
	return call(ctx, argument)
}

func (w *watched) Configs(ctx context.Context, f engine.Filter) ([]swarm.Config, error) {
	return read(ctx, w, w.swarm.Configs, f)
}
func (w *watched) Config(ctx context.Context, id string) (swarm.Config, error) {
	return read(ctx, w, w.swarm.Config, id)
}
func (w *watched) Services(ctx context.Context, f engine.Filter) ([]swarm.Service, error) {
	return read(ctx, w, w.swarm.Services, f)
}
func (w *watched) Tasks(ctx context.Context, f engine.Filter) ([]swarm.Task, error) {
	return read(ctx, w, w.swarm.Tasks, f)
}
func (w *watched) Networks(ctx context.Context, f engine.Filter) ([]engine.Network, error) {
	return read(ctx, w, w.swarm.Networks, f)
}
func (w *watched) Network(ctx context.Context, id string) (engine.Network, error) {
	return read(ctx, w, w.swarm.Network, id)
}

func (w *watched) Nodes(ctx context.Context) ([]swarm.Node, error) {
	w.reads.Add(1)
	return w.swarm.Nodes(ctx)
}

func (w *watched) Info(ctx context.Context) (engine.Info, error) {
	w.reads.Add(1)
	return w.swarm.Info(ctx)
}

func (w *watched) CreateConfig(ctx context.Context, spec swarm.ConfigSpec) (string, error) {
	w.writes.Add(1)
	return w.swarm.CreateConfig(ctx, spec)
}

func (w *watched) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	return w.swarm.Events(ctx, opened, func(event engine.Event) {
		if !w.deaf.Load() {
			handle(event)
		}
	})
}

// site is a page for the users operator and viewer, with real controllers on the model, on the test's own time.
type site struct {
	*Server
	*watched
	t               *testing.T
	users           string
	stopControllers func()
}

func withSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{t: t, watched: &watched{swarm: model.New(model.Options{})}, users: filepath.Join(t.TempDir(), "users")}
		s.writeUsers(lab.Htpasswd(t, "operator", "viewer"))
		ctx, stop := context.WithCancel(t.Context())
		replica := controllers.New(controllers.Options{Manager: manager.Options{
			Engine: s.swarm, Log: logr.Discard(), Replica: lease.Controller{ID: "c1"},
		}})
		var running sync.WaitGroup
		replicaCtx, stopReplica := context.WithCancel(ctx)
		s.stopControllers = func() {
			stopReplica()
			synctest.Wait()
		}
		running.Go(func() { _ = replica.Run(replicaCtx) })
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				s.swarm.Advance(100 * time.Millisecond)
			}
		})
		defer running.Wait()
		defer stop()
		s.Server = New(ctx, Options{
			Engine: s.watched, Log: logr.Discard(), Hosts: access.Hosts{Names: []string{"ops.example"}},
			Gate: access.ForUsers(&access.UsersFile{Path: s.users}, []string{"operator"}, clock.RealClock{}),
		})
		synctest.Wait()
		test(s)
	})
}

func (s *site) writeUsers(file string) {
	if err := os.WriteFile(s.users, []byte(file), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// store stores a revision whose service has this tag and these settings, and does not wait.
func (s *site) store(stack, tag, settings string) {
	s.swarm.Push("app:" + tag)
	if _, err := s.swarm.CreateConfig(s.t.Context(), swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: stack + "-" + tag, Labels: map[string]string{v1alpha1.LabelStack: stack}},
		Data:        fmt.Appendf(nil, "services: {web: {image: 'app:%s', %s}}", tag, settings),
	}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) await(stack string, phase v1alpha1.Phase) *v1alpha1.StackStatus {
	s.t.Helper()
	for range 600 {
		synctest.Wait()
		if status, _ := client.New(s.swarm).Status(s.t.Context(), stack); status != nil && status.Phase == phase {
			return status
		}
		time.Sleep(time.Second)
	}
	s.t.Fatalf("%s did not become %s", stack, phase)
	return nil
}

// visitor is a browser. It has a session once it has a cookie.
type visitor struct {
	*site
	cookie *http.Cookie
}

// answer is a response, with its body read.
type answer struct {
	*httptest.ResponseRecorder
	t *testing.T
}

// ask takes a path, or a whole URL. headers are names and values in turn.
func (v *visitor) ask(method, path string, form url.Values, headers ...string) answer {
	if strings.HasPrefix(path, "/") {
		path = "http://ops.example" + path
	}
	request := httptest.NewRequestWithContext(v.t.Context(), method, path, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if v.cookie != nil {
		request.AddCookie(v.cookie)
	}
	recorder := httptest.NewRecorder()
	v.ServeHTTP(recorder, request)
	if cookie, err := http.ParseSetCookie(recorder.Header().Get("Set-Cookie")); err == nil && cookie.Value != "" {
		v.cookie = cookie
	}
	return answer{recorder, v.t}
}

func (v *visitor) get(path string, headers ...string) answer {
	return v.ask(http.MethodGet, path, nil, headers...)
}

func (v *visitor) logIn(user, password string, headers ...string) answer {
	return v.ask(http.MethodPost, "/login", url.Values{"name": {user}, "password": {password}}, headers...)
}

func (s *site) as(user string) *visitor {
	s.t.Helper()
	v := &visitor{site: s}
	v.logIn(user, lab.Password(user)).is(http.StatusSeeOther)
	return v
}

var content = regexp.MustCompile(`(?s)<main.*`)

func (a answer) is(status int, words ...string) answer {
	a.t.Helper()
	body := html.UnescapeString(cmp.Or(content.FindString(a.Body.String()), a.Body.String()))
	if a.Code != status || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(body, word) }) {
		a.t.Fatalf("want %d with %q, got %d:\n%s", status, words, a.Code, body)
	}
	return a
}

// agreed is the form that a person sends who agrees to this preview.
func (a answer) agreed() url.Values {
	a.t.Helper()
	return url.Values{"shown": regexp.MustCompile(`name="shown" value="(\w*)"`).FindStringSubmatch(a.is(http.StatusOK).Body.String())[1:]}
}
