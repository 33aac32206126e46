package web

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

func TestTwoPeoplePromoteOneStepOnce(t *testing.T) {
	withSite(t, func(s *site) {
		const settings = `deploy: {labels: {traefik.http.services.web.loadbalancer.server.port: 80, ` +
			`traefik.http.services.web.loadbalancer.server.weight: 100}}, ` +
			`x-stackop: {rollout: {steps: [{weight: 10, pause: true}, {weight: 50, pause: true}]}}`
		s.store("shop", "1", settings)
		s.await("shop", v1alpha1.PhaseReady)
		s.store("shop", "2", settings)
		s.await("shop", v1alpha1.PhaseAwaitingPromotion)
		const promote = "/stacks/shop/actions/promote?seen=2"
		operator := s.as("operator")
		form := operator.get(promote).agreed()

		var both sync.WaitGroup
		for range 2 {
			both.Go(func() { operator.ask(http.MethodPost, promote, form) })
		}
		both.Wait()
		// The form is out of date at every moment from then on.
		for range 120 {
			operator.ask(http.MethodPost, promote, form).is(http.StatusConflict, "Nothing was done")
			time.Sleep(500 * time.Millisecond)
		}
		if trial := s.await("shop", v1alpha1.PhaseAwaitingPromotion).Services["web"].Change.Trial; trial.Weight != 50 || s.writes.Load() != 1 {
			t.Errorf("%d actions were stored, and the trial is %+v", s.writes.Load(), trial)
		}
	})
}

func TestWhatCannotBeDoneIsNotStored(t *testing.T) {
	withSite(t, func(s *site) {
		s.store("shop", "1", "")
		s.await("shop", v1alpha1.PhaseReady)
		operator := s.as("operator")
		for request, why := range map[string]string{
			"promote?seen=1":                             "not being rolled out",
			"retry?seen=1":                               "only a Failed one",
			"rollback?seen=1":                            "no earlier revision",
			"rollback?seen=1&to=9":                       "there is no revision 9",
			"hold?seen=1&service=wbe":                    "has no service wbe",
			"hold?seen=2":                                "the newest is now 1",
			"hold":                                       "the newest is now 1",
			"release?seen=1":                             "no service is held",
			"scale?seen=1&service=web":                   "give the count",
			"scale?seen=1&service=web&replicas=many":     "give the count",
			"scale?seen=1&service=web&replicas=-1":       "out of range",
			"scale?seen=1&replicas=2":                    "name the service",
			"scale?seen=1&service=web&replicas=2&now=on": "can hurry a rollout",
		} {
			path := "/stacks/shop/actions/" + request
			operator.ask(http.MethodPost, path, operator.get(path).agreed()).is(http.StatusConflict, "This cannot be done", why)
		}
		const scale = "/stacks/shop/actions/scale?seen=1&service=web&replicas="
		operator.ask(http.MethodPost, scale+"0", operator.get(scale+"2").agreed()).is(http.StatusConflict, "Every task of web stops")
		operator.ask(http.MethodPost, scale+"2", nil).is(http.StatusConflict)
		for _, path := range []string{"shop/actions/delete", "shop/actions/restart", "gone/actions/hold", "a%2Fb/actions/hold"} {
			operator.ask(http.MethodPost, "/stacks/"+path+"?seen=1", nil).is(http.StatusNotFound)
		}
		if writes := s.writes.Load(); writes > 0 {
			t.Errorf("%d actions were stored", writes)
		}
	})
}

func TestTheRecordHasTheLoginsName(t *testing.T) {
	withSite(t, func(s *site) {
		s.store("shop", "1", "")
		s.await("shop", v1alpha1.PhaseReady)
		const hold = "/stacks/shop/actions/hold?seen=1"
		operator := s.as("operator")
		form := operator.get(hold).agreed()
		form["author"], form["note"] = []string{"viewer"}, []string{"to mend it"}
		result := operator.ask(http.MethodPost, hold, form).is(http.StatusSeeOther).Header().Get("Location")
		time.Sleep(time.Second)
		operator.get(result).is(http.StatusOK, "hold: Done")
		operator.get("/stacks/shop/history").is(http.StatusOK, "<code>hold</code>", "by <b>operator</b>", "to mend it")
	})
}
