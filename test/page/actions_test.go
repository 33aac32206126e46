package page

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/gitserver"
	"github.com/stackop/stackop/test/lab"
)

// wantRecord checks the newest action that the swarm has kept.
func wantRecord(t *testing.T, s *lab.Stack, verb v1alpha1.Verb, revision int) {
	t.Helper()
	newest := slices.MaxFunc(s.Configs(v1alpha1.KindAction), func(a, b swarm.Config) int {
		return cmp.Compare(store.Index(a), store.Index(b))
	})
	action := store.ActionOf(newest)
	if by := action.Provenance(); action.Request.Verb != verb || action.Request.Revision != revision ||
		by.Author != "operator" || !strings.HasPrefix(by.Note, "because of") {
		t.Errorf("the newest action is %+v, by %+v; want %s of revision %d", action.Request, by, verb, revision)
	}
}

func TestAbortRetryAndRollBack(t *testing.T) {
	s := sideBySide(t)
	s.AllowWrites(20, "the clock of a canary that waits is stored while the browser is driven")
	s.Deploy(web)
	tab, stable := asOperator(t, s), s.Mark()
	s.Store(web, "TAG=2", "PROMOTE=Manual")
	tab.Await("#notice", "Revision 2 waits")
	tab.Click("#notice", "Abort")
	confirm(tab, "Abort revision 2", "revision 1 stays in force", "web: any canary is stopped")
	tab.Await("#notice", "Revision 2 failed", "aborted")
	wantRecord(t, s, v1alpha1.VerbAbort, 2)
	stable.Untouched()

	tab.Click("#notice", "Retry")
	tab.Click("#options", "Hurry")
	confirm(tab, "Retry revision 2", "Revision 2 is rolled out again", "No soak, step, bake or approval", "probe:2")
	tab.Await("#phase", "Ready")
	wantRecord(t, s, v1alpha1.VerbRetry, 2)
	s.Runs("web", 1, "2")

	tab.Click(".heading", "Roll back")
	tab.Await("#preview", "restores all of revision 1", "Tasks restart in 1 service")
	tab.Click("#options", "Only its images")
	tab.Click("#options", "Hurry")
	confirm(tab, "Roll back to revision 1", "has the images of revision 1", "No soak", "was", "probe:2", "becomes", "probe:1")
	tab.Await("main", "Ready", "Revision 3", "by operator", "because of Roll back")
	wantRecord(t, s, v1alpha1.VerbRollback, 1)
	s.Runs("web", 1, "1")
}

func TestScaleHoldAndRelease(t *testing.T) {
	s := sideBySide(t)
	s.Deploy(web, "DRIFT=Report")
	tab := asOperator(t, s)

	// This one is done with the keyboard alone.
	tab.TabTo("Scale web")
	tab.Press(kb.Enter)
	tab.Fill("Replicas", "10001")
	tab.Await("#refusal", "out of range")
	tab.Audit()
	tab.Fill("Replicas", "3")
	tab.Await("#preview", "web goes from 1 to 3 replicas")
	tab.TabTo("Why")
	tab.Press("because of the sale" + kb.Enter)
	tab.Await("#result", "scale web=3: Done")
	tab.Await("#service-web", "Ready 3/3", "Scaled to 3")
	tab.Await(".warnings", "scaled to 3 by a person")
	wantRecord(t, s, v1alpha1.VerbScale, 1)

	tab.Click("#service-web", "Scale")
	tab.Click("#options", "Go back to the manifest's count")
	confirm(tab, "Scale web to the manifest's count", "goes back to the manifest's count")
	tab.Await("#service-web", "Ready 1/1")

	tab.Click("#service-web", "Hold")
	confirm(tab, "Hold web", "stop writing to web")
	wantRecord(t, s, v1alpha1.VerbHold, 1)
	tab.Await("#service-web", "Held")
	s.Edit(t, "service", "update", "--detach", "--env-add", "MODE=by hand", s.Full("web"))
	tab.Click("#service-web", "Release")
	confirm(tab, "Release web", "look after web again", "is drift from then on")
	wantRecord(t, s, v1alpha1.VerbRelease, 1)
	tab.Await("#service-web", "Drift", "Changed outside the manifest: environment.MODE")
	tab.Audit()

	tab.Go("/stacks/" + s.Name + "/actions/delete?seen=1")
	tab.Await(".empty", "deleted only from the command line")
}

func TestAnActionIsOnlyForWhatWasShown(t *testing.T) {
	s := sideBySide(t)
	s.AllowWrites(20, "the clock of a canary that waits is stored while the browser is driven")
	s.Deploy(web)
	tab := asOperator(t, s)
	s.Store(web, "TAG=2", "PROMOTE=Manual")
	tab.Await("#notice", "Revision 2 waits")
	tab.Click("#notice", "Promote")
	tab.Await("#decision", "You were looking at revision 2")

	s.Store(web, "TAG=3", "PROMOTE=Manual").Await(v1alpha1.PhaseAwaitingPromotion)
	tab.Click("#decision", "Promote revision 2")
	tab.Await("main", "Nothing was done", "you were looking at revision 2, and the newest is now 3")
	if actions := s.Configs(v1alpha1.KindAction); len(actions) > 0 {
		t.Errorf("%d actions were stored", len(actions))
	}
	s.Runs("web", 1, "1")
}

// addSource deploys the stack from a repository, which is polled too seldom for a test to see.
func addSource(t *testing.T, s *lab.Stack, subject string) *gitserver.Repo {
	t.Helper()
	repo := gitserver.NewRepo(t)
	commit := repo.Commit(subject, gitserver.Files{"compose.yml": s.Compose(web, "REPLICAS=0")})
	source := s.NewSource()
	source.Store(`
		git: {url: "${URL}", interval: 1h}
		stacks: [{name: ${STACK}, files: [compose.yml]}]`,
		"URL="+repo.StartHTTP(gitserver.HTTPOptions{Listener: s.Lab.Listen(t)}).URL)
	source.Await(commit, v1alpha1.PhaseReady)
	return repo
}

func TestSourcesAreShownAndSynced(t *testing.T) {
	s := sideBySide(t)
	repo := addSource(t, s, "the first commit")
	first := repo.Git("rev-parse", "--short=7", "HEAD")
	tab := asOperator(t, s)
	tab.Await(".facts", first, "from "+s.Name, "the first commit")
	tab.Click(".top", "Sources")
	tab.Await(".rows", s.Name, "Ready", "the first commit", first, "1 of 1 ready")
	tab.Audit()
	tab.Click(".rows", s.Name)

	s.Deploy(web, "REPLICAS=0", "TAG=3")
	tab.Await("#stacks", s.Name, "Out of step")
	tab.Click("#stacks", "Resubmit")
	confirm(tab, "Sync "+s.Name, "even if it has not changed in git")
	tab.Await("#stacks", s.Name, "Ready")

	broken := repo.Commit("a slip", gitserver.Files{"compose.yml": "services: {web: {imag: x}}"})
	tab.Click(".heading", "Sync now")
	tab.Await("#decision", "commit "+first)
	confirm(tab, "Sync "+s.Name, "fetches main now")
	tab.Await("main", "Failed", broken[:7], "a slip", "Invalid", "imag", "Recent syncs", "by operator", "because of Sync")
	tab.Audit()
}
