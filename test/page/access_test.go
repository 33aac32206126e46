package page

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/test/browser"
	"github.com/stackop/stackop/test/lab"
)

// viewsOf are the paths of the views that a viewer has of a stack and of its Source.
func viewsOf(s *lab.Stack) []string {
	stack := "/stacks/" + s.Name
	return []string{"/?q=" + s.Name, stack, stack + "/history", stack + "/diff", "/sources", "/sources/" + s.Name, "/controllers"}
}

func TestAViewerOnlyLooks(t *testing.T) {
	s := sideBySide(t)
	addSource(t, s, "the first commit")
	s.Deploy(web)
	s.Store(web, "TAG=2", "PROMOTE=Manual").Await(v1alpha1.PhaseAwaitingPromotion)
	s.AllowWrites(20, "the clock of a canary that waits is stored while the browser is driven")
	tab := browser.Start(t).Open(teamPage(t, s).URL + "stacks/" + s.Name + "/history")
	tab.Fill("Name", "viewer")
	tab.Fill("Password", lab.Password("operator")+kb.Enter)
	tab.Await(".login", "The name or the password is wrong")
	tab.Audit()
	logIn(tab, "viewer")
	tab.Await("main", "Revision 3", "Awaiting promotion")
	tab.Await(".who", "read only")

	for _, path := range viewsOf(s) {
		tab.Go(path)
		tab.Await("h1")
		tab.Audit()
		if n := browser.Eval[int](tab, `document.querySelectorAll("a[href*='seen=']").length`); n > 0 {
			t.Errorf("%s offers a viewer %d actions", path, n)
		}
	}
	promote := "/stacks/" + s.Name + "/actions/promote?seen=3"
	if status := browser.Eval[int](tab, fmt.Sprintf(`fetch(%q, {method: "POST"}).then((r) => r.status)`, promote)); status != 403 {
		t.Errorf("a viewer's POST gets %d", status)
	}
	tab.Go(promote)
	tab.Await("h1", "You may only look")
	if actions := s.Configs(v1alpha1.KindAction); len(actions) > 0 {
		t.Errorf("%d actions were stored", len(actions))
	}

	tab.Go("/")
	s.Write("users", lab.Htpasswd(t, "operator"))
	tab.Await(".login", "Password")
	logIn(tab, "operator")
	tab.Click(".who", "Log out")
	tab.Await(".login", "Password")
}

func TestAnotherSiteCanOnlyLink(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(web, "REPLICAS=0")
	b, page := browser.Start(t), teamPage(t, s)
	tab := b.Open(page.URL + "stacks/" + s.Name + "/actions/hold?seen=1")
	logIn(tab, "operator")
	tab.Await("#preview", "stop writing")
	// Another port of the same address is the hardest case, as the browser sends it the cookie.
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<html><main><a href="%[1]s">Look</a><form method="post" action="%[1]s/actions/hold?seen=1">
			<input type="hidden" name="shown" value="%s"><button>Send</button></form></main>`,
			page.URL+"stacks/"+s.Name, html.EscapeString(r.FormValue("shown")))
	}))
	defer site.Close()
	other := site.URL + "/?shown=" + browser.Eval[string](tab, `document.querySelector("[name=shown]").value`)

	tab.Go(other)
	tab.Click("main", "Send")
	tab.Await("body", "takes no request from another site")
	if actions := s.Configs(v1alpha1.KindAction); len(actions) > 0 {
		t.Errorf("%d actions were stored", len(actions))
	}
	tab.Go(other)
	tab.Click("main", "Look")
	tab.Await("#phase", "Ready")
	tab.Go(strings.Replace(page.URL, "127.0.0.1", "rebound.example", 1))
	tab.Await("body", "does not answer under this host name")
}

func TestHostileTextStaysText(t *testing.T) {
	s := sideBySide(t)
	const (
		hostile = `"'></pre></q><img src=x onerror=document.title=1><script>document.title=1</script>`
		secret  = "correct-horse-battery"
	)
	// The image prints it, since the value of a variable would be hidden.
	s.Lab.PushProbeAs(t, lab.Probe("hostile"), "hostile", "SAY=\x1b[31m\u202e"+hostile+" "+secret)
	addSource(t, s, hostile)
	tab := asOperator(t, s)
	s.Deploy(web)
	const compose = `
		x-stackop: {rollout: {retries: 0}}
		services:
		  web:
		    image: ${PROBE}:hostile
		    environment: {MODE: crash, PASSWORD: ${SECRET}}
		    labels: {note: ${HOSTILE}, copy: "--password=${SECRET}"}
		    secrets: [key]
		secrets: {key: {file: key}}`
	s.Write("key", "the-content-of-a-secret")
	args := s.ApplyArgs(compose, "HOSTILE="+strconv.Quote(hostile), "SECRET="+secret)
	s.Stackop(append(args, "--author", hostile, "-m", hostile)...).Exits(t, 3, secret)

	tab.Await("#notice", "Revision 3 failed. Revision 2 stays in force", "exit", hostile+" (hidden)", "crashing on purpose", "Next:")
	tab.Await(".facts", hostile, hostile)
	tab.Audit()
	s.Create("apiVersion: stackop.swarm/v1alpha1\nkind: Stack\nmetadata: {name: " + s.Name + "}\nspec: {drift: " +
		strconv.Quote(hostile) + ", compose: {services: {}}}").Await(v1alpha1.PhaseInvalid)
	tab.Await(".warnings", "onerror")

	stack := "/stacks/" + s.Name
	for path, words := range map[string][]string{
		stack + "/history": {hostile}, stack + "/diff": {"PASSWORD", "(hidden)", "onerror"}, "/sources/" + s.Name: {hostile},
		stack + "/actions/retry?seen=3": {"onerror"}, "/?q=" + url.QueryEscape(hostile): {hostile},
	} {
		tab.Go(path)
		tab.Await("main", words...)
		tab.Audit()
	}
	for _, path := range append(viewsOf(s), stack+"/actions/retry?seen=3", stack+"/actions/rollback?seen=3") {
		tab.Go(path)
		if n := browser.Eval[int](tab, `document.querySelectorAll("body :is(img, script)").length`); n > 0 {
			t.Errorf("%s has %d elements from the text", path, n)
		}
		sent := browser.Eval[string](tab, `fetch(location.href).then((r) => r.text())`)
		for _, unwanted := range []string{secret, "the-content-of-a-secret", "\x1b", "\u202e"} {
			if strings.Contains(sent, unwanted) {
				t.Errorf("%s sends %q", path, unwanted)
			}
		}
	}
}
