package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/lab"
)

const driftStack = `
	x-stackop: {drift: ${DRIFT:-Correct}}
	services:
	  web:
	    image: ${PROBE}:1
	    environment: {COLOUR: blue}
	    deploy: {replicas: ${REPLICAS:-1}}
	    x-stackop: {ignore: [${IGNORE:-}]}`

// awaitStatusText waits until the labels that a person reads on the Status have each of words.
func awaitStatusText(t *testing.T, s *lab.Stack, words ...string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("the status says %q", words), func() error { return statusHasText(s, words...) })
}

func statusHasText(s *lab.Stack, words ...string) error {
	labels := s.Labels()
	delete(labels, v1alpha1.LabelState)
	text := fmt.Sprint(labels)
	if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
		return fmt.Errorf("it says %s", text)
	}
	return nil
}

func drifted(status v1alpha1.StackStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrifted)
}

func colourIs(s *lab.Stack, colour string) error {
	if env := containerOf(s, "web").Env; !slices.Contains(env, "COLOUR="+colour) {
		return fmt.Errorf("the service has %s", env)
	}
	return nil
}

func TestDriftIsCorrected(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(driftStack)

	s.Edit(t, "service", "update", "-d", "--env-add", "COLOUR=red", "--label-add", "team=shop", s.Full("web"))

	lab.Eventually(t, "the variable is put right", func() error { return colourIs(s, "blue") })
	awaitStatusText(t, s, "environment")
	wantLabel(t, s, "service", s.Full("web"), "team", "shop")

	s.Docker("service", "rm", s.Full("web")).OK(t)
	s.AwaitStatus("a removed service is created again", func(status v1alpha1.StackStatus) bool {
		return s.Has("web") && len(s.Running("web")) == 1 && status.Phase == v1alpha1.PhaseReady
	})
}

func TestDriftIsReported(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(driftStack, "DRIFT=Report", "REPLICAS=0")

	s.Edit(t, "service", "update", "-d", "--env-add", "COLOUR=red", s.Full("web"))
	s.AwaitStatus("the stack has drifted", drifted)
	awaitStatusText(t, s, "environment")
	reconcile(s)
	if err := colourIs(s, "red"); err != nil {
		t.Fatalf("reported drift was corrected: %v", err)
	}

	s.Edit(t, "service", "update", "-d", "--env-add", "COLOUR=blue", s.Full("web"))
	s.AwaitStatus("the drift has ended", func(status v1alpha1.StackStatus) bool { return !drifted(status) })
}

func TestTwoToolsThatUndoEachOtherBackOff(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(driftStack, "REPLICAS=0")
	paint := func() { s.Docker("service", "update", "-d", "--env-add", "COLOUR=red", s.Full("web")) }

	lab.Eventually(t, "the status names `ignore`", func() error {
		if colourIs(s, "blue") == nil {
			paint()
		}
		return statusHasText(s, "ignore", "environment")
	})
	lab.Eventually(t, "the other tool's value lasts", func() error {
		paint()
		for start := time.Now(); time.Since(start) < 3*time.Second; {
			reconcile(s)
			if err := colourIs(s, "red"); err != nil {
				return err
			}
		}
		return nil
	})

	s.Deploy(driftStack, "REPLICAS=0", "IGNORE=environment")
	paint()
	reconcile(s)
	if err := colourIs(s, "red"); err != nil || drifted(s.Status()) {
		t.Errorf("an ignored field counts as drift: %v; %+v", err, s.Status().Conditions)
	}
}

func TestPruneRemovesOnlyWhatIsOurs(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(`services: {web: {image: "${PROBE}:1"}, old: {image: "${PROBE}:1"}}`)
	s.Docker("service", "create", "-d", "--name", s.Full("guest"), "--replicas", "0", "-l", v1alpha1.LabelNamespace+"="+s.Name, lab.Probe("1")).OK(t)
	const smaller = `
		x-stackop: {prune: ${PRUNE}}
		services: {web: {image: "${PROBE}:1"}}`
	all, kept := s.Mark(), s.Mark("web", "guest")

	s.Deploy(smaller, "PRUNE=false")
	awaitStatusText(t, s, "old", "prune")
	all.Untouched()

	s.Deploy(smaller, "PRUNE=true")
	s.AwaitGone("old")
	kept.Untouched()

	s.Do(v1alpha1.VerbDelete)
	if services := s.Services(); len(services) != 1 || !s.Has("guest") {
		t.Errorf("delete left %d services, want only the one that is not ours", len(services))
	}
	s.Docker("service", "rm", s.Full("guest")).OK(t)
}
