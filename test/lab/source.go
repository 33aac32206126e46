package lab

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// Source is one test's Source. It has its stack's name, so its writes count towards that stack's budget.
type Source struct {
	Name  string
	stack *Stack
}

// NewSource names a Source that the test is yet to store. It is removed when the test ends, before the stack.
func (s *Stack) NewSource() Source {
	source := Source{Name: s.Name, stack: s}
	s.t.Cleanup(func() {
		config, exists := source.inForce()
		if s.t.Failed() {
			s.t.Logf("--- the Source %s\n%s", source.Name, config.Spec.Labels[v1alpha1.LabelState])
		}
		if exists && os.Getenv("STACKOP_KEEP") == "" {
			s.Stackop("source", "rm", source.Name).OK(s.t)
		}
	})
	return source
}

// OnNetwork runs a program on the nodes' network, from where a test's own servers can be reached.
func (s Shell) OnNetwork(program string, args ...string) Result {
	direct := s.WithEnv("NO_PROXY="+Gateway, "no_proxy="+Gateway)
	return direct.Run(swarmlab(), append([]string{"exec", s.lab.Name, program}, args...)...)
}

// Add runs `stackop source add` to its end, and answers its questions with the lines of answers.
func (s Source) Add(answers, repository string, flags ...string) Result {
	s.stack.t.Helper()
	args := append([]string{"source", "add", repository, s.Name, "--timeout", Patience.String()}, flags...)
	return s.stack.WithStdin(answers).OnNetwork(s.stack.Lab.Binary(s.stack.t), args...)
}

// Run runs `stackop source VERB NAME` to its end.
func (s Source) Run(verb string, flags ...string) Result {
	return s.stack.Stackop(append([]string{"source", verb, s.Name, "--timeout", Patience.String()}, flags...)...)
}

// Store stores a manifest with the stock CLI, and does not wait. The template is that of its spec; see Stack.Expand.
func (s Source) Store(template string, vars ...string) Object {
	s.stack.t.Helper()
	spec := strings.ReplaceAll("\n"+s.stack.Expand(template, vars...), "\n", "\n  ")
	return s.stack.Create(fmt.Sprintf("apiVersion: %s\nkind: Source\nmetadata: {name: %s}\nspec:%s\n",
		sourceapi.APIVersion, s.Name, spec))
}

func (s Source) inForce() (store.Source, bool) {
	s.stack.t.Helper()
	configs, _ := read(s.stack, func(ctx context.Context, e engine.Engine) (store.Sources, error) {
		return client.New(e).Source(ctx, s.Name)
	})
	return configs.InForce()
}

// Config returns the config in force, or the zero value.
func (s Source) Config() swarm.Config {
	s.stack.t.Helper()
	config, _ := s.inForce()
	return config.Config
}

// Status returns the zero value until a controller has answered the config in force.
func (s Source) Status() sourceapi.SourceStatus {
	s.stack.t.Helper()
	config, _ := s.inForce()
	return *cmp.Or(config.State, &sourceapi.SourceStatus{})
}

// Await waits until the labels of the config in force have a commit, a phase, and a message with each of words.
func (s Source) Await(commit string, phase v1alpha1.Phase, words ...string) {
	s.stack.t.Helper()
	Eventually(s.stack.t, fmt.Sprintf("the Source %s is %s at %.7s", s.Name, phase, commit), func() error {
		labels := s.Config().Spec.Labels
		at, now, message := labels[v1alpha1.LabelCommit], labels[v1alpha1.LabelPhase], labels[v1alpha1.LabelMessage]
		lacks := func(word string) bool { return !strings.Contains(message, word) }
		if at != commit || now != string(phase) || slices.ContainsFunc(words, lacks) {
			return fmt.Errorf("it is %q at %.7s, with the message %q; want %q", now, at, message, words)
		}
		return nil
	})
}

// Submitted returns the commit of each revision that the Source has stored for its stack, oldest first.
func (s Source) Submitted() []string {
	s.stack.t.Helper()
	configs, _ := read(s.stack, func(ctx context.Context, e engine.Engine) ([]swarm.Config, error) {
		return e.Configs(ctx, engine.Filter{NamePrefixes: []string{s.stack.Name + ".git-"}})
	})
	slices.SortFunc(configs, func(a, b swarm.Config) int { return cmp.Compare(store.Index(a), store.Index(b)) })
	var commits []string
	for _, config := range configs {
		commits = append(commits, config.Spec.Labels[v1alpha1.LabelCommit])
	}
	return commits
}

// SecretOf returns the content of a secret as a running task reads it.
func (s *Stack) SecretOf(task swarm.Task, target string) string {
	s.t.Helper()
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/root/run/secrets/%s", task.Status.ContainerStatus.PID, target))
	if err != nil {
		s.t.Fatal(err)
	}
	return string(content)
}

// ProxyToController serves a port of this node's one controller at Gateway, until the test ends. It returns the URL.
func (n *Node) ProxyToController(t testing.TB, port uint32) string {
	t.Helper()
	containers := n.ControllerContainers()
	if len(containers) != 1 {
		t.Fatalf("%s runs %d controllers, want 1", n.Name, len(containers))
	}
	namespace := "/proc/" + n.Docker("inspect", "-f", "{{.State.Pid}}", containers[0]).OK(t) + "/ns/net"
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)})
	proxy.Transport = httpClient(func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = inNamespace(namespace, func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}).Transport
	listener := n.lab.Listen(t)
	go func() { _ = http.Serve(listener, proxy) }()
	return "http://" + listener.Addr().String()
}
