// Package page tests the page in a real Chromium, against a real swarm. The guards of
// its server are tested route by route in internal/web, on the model.
package page

import (
	"flag"
	"testing"

	"github.com/stackop/stackop/test/browser"
	"github.com/stackop/stackop/test/lab"
)

const (
	controllers = 3
	// parallelTests is low, as each test has a Chromium of its own.
	parallelTests = "4"
)

var shared = lab.Shared{
	Options: lab.Options{Managers: controllers},
	Setup: func(t testing.TB, l *lab.Lab) {
		l.PushProbe(t, "1", "2", "3")
		l.Install(t, controllers)
	},
}

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	lab.EnforceWriteBudgets()
	defer shared.Close()
	m.Run()
}

// web is a stack of one service, whose rollouts are quick.
const web = `
	x-stackop: {drift: ${DRIFT:-Correct}, rollout: {retries: 0, soak: 1s, promote: ${PROMOTE:-Auto}}}
	services:
	  web:
	    image: ${PROBE}:${TAG:-1}
	    environment: {MODE: ${MODE:-serve}}
	    deploy: {replicas: ${REPLICAS:-1}, update_config: {parallelism: 0, order: start-first, monitor: 1s}}`

// sideBySide returns a stack for a test that disturbs nothing else. The other tests run first, one by one.
func sideBySide(t *testing.T) *lab.Stack {
	t.Helper()
	t.Parallel()
	return shared.Get(t).NewStack(t)
}

// teamPage has the users operator, who may act, and viewer. They are in the stack's file named users.
func teamPage(t *testing.T, s *lab.Stack) lab.Page {
	t.Helper()
	return s.StartPage(t, "--users", s.Write("users", lab.Htpasswd(t, "operator", "viewer")), "--operators", "operator")
}

func logIn(tab *browser.Tab, user string) {
	tab.Fill("Name", user)
	tab.Fill("Password", lab.Password(user)+"\r")
	tab.Await(".who", user)
}

// asOperator opens the stack's view.
func asOperator(t *testing.T, s *lab.Stack) *browser.Tab {
	t.Helper()
	tab := browser.Start(t).Open(teamPage(t, s).URL + "stacks/" + s.Name)
	logIn(tab, "operator")
	return tab
}

// confirm waits for a preview that has words, agrees to it, and waits for the controllers' answer.
func confirm(tab *browser.Tab, title string, words ...string) {
	tab.Await("h1", title)
	tab.Await("#preview", words...)
	tab.Audit()
	tab.Fill("Why", "because of "+title)
	tab.Click("#decision", title)
	tab.Await("#result", "Done")
}

// markDocument returns a function that fails the test if the page has been loaded again since.
func markDocument(t *testing.T, tab *browser.Tab) (wantSameDocument func()) {
	t.Helper()
	browser.Eval[bool](tab, "window.marked = true")
	return func() {
		t.Helper()
		if !browser.Eval[bool](tab, "window.marked === true") {
			t.Error("the page was loaded again")
		}
	}
}
