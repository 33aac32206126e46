package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
)

// Stack is one test's stack. Its methods end the test if they fail, and take a
// service by its name in the Compose file, or as "web-canary". It writes as a
// user does, through the CLIs. It reads through the API, since polling with a
// CLI would keep the processors busy.
type Stack struct {
	// Shell runs commands in Dir.
	Shell
	Lab  *Lab
	Name string
	// Dir holds the stack's files.
	Dir string

	t       testing.TB
	node    *Node
	objects *atomic.Int32
	// extraWrites is what AllowWrites has added to the budget.
	extraWrites *allowances
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// NewStack names a stack after the test. When the test ends the stack is
// deleted, and if the test failed it is described first.
func (l *Lab) NewStack(t testing.TB) *Stack {
	name := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	s := &Stack{Lab: l, Dir: t.TempDir(), t: t, objects: new(atomic.Int32), extraWrites: &allowances{}}
	s.Name = name[:min(len(name), 16)] + "-" + strings.ToLower(rand.Text()[:4])
	s = s.Via(l.Nodes[0])
	t.Cleanup(func() {
		if os.Getenv("STACKOP_KEEP") == "" {
			s.create(actionText(v1alpha1.ActionSpec{Stack: s.Name, Verb: v1alpha1.VerbDelete}), "cleanup")
		}
	})
	l.DumpOnFailure(t, s.Name)
	if budgetsEnforced {
		writes := l.writes()
		t.Cleanup(func() { s.checkWrites(writes.of(s.Name)) })
	}
	return s
}

// Via returns the same stack, reached through another manager.
func (s *Stack) Via(manager *Node) *Stack {
	other := *s
	other.node, other.Shell = manager, manager.In(s.Dir)
	return &other
}

// For returns the same stack for a subtest.
func (s *Stack) For(t testing.TB) *Stack {
	other := *s
	other.t = t
	return &other
}

// Object is a config that has a phase: a revision, an action or a stack's status.
type Object struct {
	Name  string
	stack *Stack
}

// Create stores any text with `docker config create` and these flags.
func (s *Stack) Create(text string, flags ...string) Object {
	s.t.Helper()
	name := fmt.Sprintf("v%d", s.objects.Add(1))
	s.create(text, name, flags...).OK(s.t)
	return s.Object(s.Name + "-" + name)
}

func (s *Stack) create(text, suffix string, flags ...string) Result {
	return s.WithStdin(text).Docker(slices.Concat([]string{"config", "create"}, flags, []string{s.Name + "-" + suffix, "-"})...)
}

// Object returns the config of that name, which need not exist yet.
func (s *Stack) Object(name string) Object {
	return Object{Name: name, stack: s}
}

// Store makes a revision of a Compose template with the stock CLI, and does not wait. See Expand.
func (s *Stack) Store(template string, vars ...string) Object {
	s.t.Helper()
	return s.Create(s.Manifest(template, vars...))
}

// Deploy is Store, and waits until the revision is Ready.
func (s *Stack) Deploy(template string, vars ...string) Object {
	s.t.Helper()
	revision := s.Store(template, vars...)
	revision.Await(v1alpha1.PhaseReady)
	return revision
}

// Apply runs `stackop apply` on a Compose template, to its end.
func (s *Stack) Apply(template string, vars ...string) Result {
	s.t.Helper()
	return s.Stackop(s.ApplyArgs(template, vars...)...)
}

// ApplyArgs writes a Compose template to a file, and returns stackop's arguments to apply it. Flags may be appended.
func (s *Stack) ApplyArgs(template string, vars ...string) []string {
	s.t.Helper()
	file := s.Write(fmt.Sprintf("compose-%d.yml", s.objects.Add(1)), s.Compose(template, vars...))
	return []string{"apply", "-c", file, s.Name, "--timeout", Patience.String()}
}

// Act stores an Action for this stack with the stock CLI, and does not wait.
func (s *Stack) Act(action v1alpha1.ActionSpec) Object {
	s.t.Helper()
	action.Stack = s.Name
	return s.Create(actionText(action))
}

// Do is Act for a bare verb, and waits until the action is Done.
func (s *Stack) Do(verb v1alpha1.Verb) {
	s.t.Helper()
	s.Act(v1alpha1.ActionSpec{Verb: verb}).Await(v1alpha1.PhaseDone)
}

func actionText(action v1alpha1.ActionSpec) string {
	return string(manifest.EncodeAction(action))
}

// Labels returns nil if the config does not exist.
func (o Object) Labels() map[string]string {
	o.stack.t.Helper()
	config, _ := o.stack.config(o.Name)
	return config.Spec.Labels
}

// Phase is empty until a controller has seen the object.
func (o Object) Phase() v1alpha1.Phase {
	o.stack.t.Helper()
	return v1alpha1.Phase(o.Labels()[v1alpha1.LabelPhase])
}

// Await waits for a phase, and returns the message, which must have each of
// words. It gives up at once on a revision or an action that has ended otherwise.
func (o Object) Await(phase v1alpha1.Phase, words ...string) string {
	o.stack.t.Helper()
	ends := []v1alpha1.Phase{
		v1alpha1.PhaseReady, v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid, v1alpha1.PhaseSuperseded, v1alpha1.PhaseDone, v1alpha1.PhaseRejected,
	}
	switch {
	case o.Name == o.stack.statusName():
		ends = nil
	case phase == v1alpha1.PhaseSuperseded || phase == v1alpha1.PhaseDegraded:
		ends = ends[1:]
	}
	return o.await(phase, ends, words)
}

// AwaitRetried is Await for a revision that may still show an earlier end.
func (o Object) AwaitRetried(phase v1alpha1.Phase, words ...string) string {
	o.stack.t.Helper()
	return o.await(phase, nil, words)
}

func (o Object) await(phase v1alpha1.Phase, ends []v1alpha1.Phase, words []string) (message string) {
	t := o.stack.t
	t.Helper()
	Eventually(t, fmt.Sprintf("%s is %s", o.Name, phase), func() error {
		t.Helper()
		labels := o.Labels()
		now := v1alpha1.Phase(labels[v1alpha1.LabelPhase])
		message = labels[v1alpha1.LabelMessage]
		if now == phase && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(message, word) }) {
			return nil
		}
		err := fmt.Errorf("it is %q, with the message %q; want %s with %q", now, message, phase, words)
		if slices.Contains(ends, now) {
			t.Fatalf("%s has ended: %v", o.Name, err)
		}
		return err
	})
	return message
}

// Await waits until the stack's Status has a phase, and a message with each of words. It returns the message.
func (s *Stack) Await(phase v1alpha1.Phase, words ...string) string {
	s.t.Helper()
	return s.Object(s.statusName()).Await(phase, words...)
}

func (s *Stack) statusName() string {
	return v1alpha1.StatusNamePrefix + s.Name
}
