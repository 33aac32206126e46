package page

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stackop/stackop/test/browser"
	"github.com/stackop/stackop/test/lab"
)

func TestItSaysWhenItIsEmptyStaleOrDisconnected(t *testing.T) {
	l := shared.Get(t)
	page := l.StartPage(t)
	b := browser.Start(t)
	tab := b.Open(page.URL)
	tab.Await(".empty", "There are no stacks yet")
	tab.Audit()
	tab.Click(".top", "Sources")
	tab.Await(".empty", "Nothing is deployed from git")
	tab.Click(".top", "Controllers")
	tab.Await("#replicas", "n1 Running", "n2 Running", "n3 Running")
	tab.Await("#findings", "ok", "3 managers, with a leader", "3 controllers with a heartbeat")
	tab.Audit()

	s := l.NewStack(t)
	s.Deploy(web)
	tab.Go("/stacks/" + s.Name)
	tab.Await("#phase", "Ready")
	sameDocument := markDocument(t, tab)
	scale := func(n int) { l.Edit(t, "service", "scale", "--detach", fmt.Sprint("stackop=", n)) }
	t.Cleanup(func() {
		scale(controllers)
		l.AwaitControllers(t, controllers)
	})
	scale(0)
	tab.Await("main", "Stale. No controller is running", "Ready (stale)")
	tab.Audit()
	hold := b.Open(browser.Eval[string](tab, "location.href") + "/actions/hold?seen=1")
	hold.Await("#refusal", "no controller is running")
	scale(controllers)
	tab.AwaitGone("#stale")

	page.Signal(t, syscall.SIGSTOP)
	tab.Await("#disconnected", "Disconnected", "how things stood at")
	tab.Await("#service-web", "Ready 1/1")
	tab.Audit()
	page.Signal(t, syscall.SIGCONT)
	tab.AwaitGone("#disconnected")
	sameDocument()

	page.Signal(t, syscall.SIGINT)
	page.Wait().Exits(t, 0)
}

func TestItWorksThroughAnElection(t *testing.T) {
	l := shared.Get(t)
	leader := l.Leader(t)
	others := slices.DeleteFunc(l.Managers(), func(n *lab.Node) bool { return n == leader })
	s := l.NewStack(t).Via(others[0])
	s.Deploy(web, "REPLICAS=0")
	tab := asOperator(t, s)
	tab.Await("#phase", "Ready")
	sameDocument := markDocument(t, tab)
	t.Cleanup(func() {
		l.AwaitNodes(t)
		l.AwaitControllers(t, controllers)
	})

	leader.Cut(t)
	defer leader.Heal(t)
	tab.Await("#outage", "The swarm does not answer", "how things stood at")
	tab.Await("#service-web", "probe:1")
	tab.Audit()
	lab.Eventually(t, "there is a new leader", func() error { return s.Docker("node", "ls").Err() })
	s.Deploy(web, "REPLICAS=0", "TAG=2")
	tab.Await("main", "Ready", "Revision 2", "probe:2")
	tab.AwaitGone("#outage")
	sameDocument()
	tab.Click("#service-web", "Scale")
	tab.Fill("Replicas", "1")
	confirm(tab, "Scale web to 1", "from 0 to 1")
}
