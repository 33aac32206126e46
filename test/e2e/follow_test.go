package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/lab"
)

const followingStack = `
	services:
	  web:
	    image: ${IMAGE}
	    deploy: {replicas: 2}
	    x-stackop:
	      follow: {semver: "${RANGE}", interval: 1s}`

// follower is a stack that follows the images of a private registry of its own.
type follower struct {
	*lab.Stack
	t        *testing.T
	registry *lab.OwnRegistry
	user     lab.Shell
	vars     []string
}

func newFollower(t *testing.T, tag, semver string) follower {
	t.Helper()
	s := sideBySide(t)
	f := follower{Stack: s, t: t, registry: s.Lab.StartRegistry(t, "open-sesame")}
	f.user, f.vars = f.registry.Login(t), []string{"IMAGE=" + f.registry.Host + "/probe:" + tag, "RANGE=" + semver}
	f.push(tag, "first")
	f.apply().OK(t)
	return f
}

// push makes an image whose digest no node has from another test.
func (f follower) push(tag, version string, env ...string) (digest string) {
	return f.registry.PushProbeAs(f.t, tag, f.Name+"-"+version, env...)
}

func (f follower) apply() lab.Result { return applyAs(f.user, f.Stack, followingStack, f.vars...) }

func (f follower) awaitRevision(number int, phase v1alpha1.Phase) {
	f.t.Helper()
	f.AwaitStatus(fmt.Sprint("revision ", number, " is ", phase), func(status v1alpha1.StackStatus) bool {
		return status.Revision == number && status.Phase == phase
	})
}

func (f follower) awaitMessage(words string) {
	f.t.Helper()
	lab.Eventually(f.t, "the followed images say "+words, func() error {
		if message := f.Object(store.FollowName(f.Name)).Labels()[v1alpha1.LabelMessage]; !strings.Contains(message, words) {
			return fmt.Errorf("they say %q", message)
		}
		return nil
	})
}

// staysAt checks that several intervals make no revision.
func (f follower) staysAt(number int) {
	f.t.Helper()
	lab.Throughout(f.t, 5*time.Second, "no new revision", func() error {
		if last := f.Status().Marks.Revision; last != number {
			return fmt.Errorf("there is a revision %d", last)
		}
		return nil
	})
}

// fluxcd/flux2#4676
func TestFollowVersionsUntilARollback(t *testing.T) {
	f := newFollower(t, "1.4.0", "~1.4")
	f.push("1.5.0", "outside")
	f.push("1.4.1", "second")
	f.AwaitRunning("web-canary", 1)
	f.awaitRevision(2, v1alpha1.PhaseReady)
	f.Runs("web", 2, "1.4.1")

	followed := f.Mark("web")
	f.apply().OK(t)
	f.staysAt(2)
	followed.Untouched()

	f.Stackop("rollback", f.Name).OK(t)
	f.awaitMessage("1.4.1 was rolled back")
	f.staysAt(3)
	f.Runs("web", 2, "1.4.0")
}

func TestFollowedCrashCostsNoTaskAndIsNotOfferedAgain(t *testing.T) {
	f := newFollower(t, "1.4.0", "~1.4")
	stable := f.Mark("web")
	f.push("1.4.1", "crash", "MODE=crash")
	f.awaitRevision(2, v1alpha1.PhaseFailed)
	f.awaitMessage("1.4.1 has failed")
	f.staysAt(2)

	f.apply().OK(t)
	f.staysAt(3)
	stable.Untouched()

	f.push("1.4.2", "fixed")
	f.awaitRevision(4, v1alpha1.PhaseReady)
	f.Runs("web", 2, "1.4.2")
}

func TestFollowDigestsThroughAnExpiredLogin(t *testing.T) {
	f := newFollower(t, "stable", "")
	f.registry.SetPassword(t, "renewed")
	digest := f.push("stable", "second")
	f.awaitMessage("401 Unauthorized")

	f.user = f.registry.Login(t)
	f.apply().OK(t)
	f.awaitRevision(2, v1alpha1.PhaseReady)
	for _, task := range f.AwaitRunning("web", 2) {
		if image := task.Spec.ContainerSpec.Image; !strings.HasSuffix(image, "@"+digest) {
			t.Errorf("a task runs %s, want %s", image, digest)
		}
	}
}
