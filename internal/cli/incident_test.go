package cli

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/test/realsops"
)

// accept does what a controller would for the manifests that are stored: the last is in force.
func (u *user) accept() *user {
	u.t.Helper()
	ctx := u.t.Context()
	_ = u.swarm.RemoveConfig(ctx, store.StatusName("shop"))
	manifests, _ := u.swarm.Configs(ctx, engine.Filter{Labels: []string{v1alpha1.LabelKind + "=" + string(v1alpha1.KindStack)}})
	status := v1alpha1.StackStatus{
		Phase: v1alpha1.PhaseReady, Revision: len(manifests), StableRevision: len(manifests),
		Services: map[string]*v1alpha1.ServiceStatus{"web": {Summary: "Ready 2/2"}},
	}
	for _, manifest := range manifests {
		number := 1
		for _, other := range manifests {
			if other.Version.Index < manifest.Version.Index {
				number++
			}
		}
		status.Revisions = append(status.Revisions, v1alpha1.RevisionStatus{
			Number: number, ID: manifest.ID, Name: manifest.Spec.Name, Index: manifest.Version.Index,
			Phase: v1alpha1.PhaseReady, WasReady: true,
		})
	}
	return u.withStatus("shop", status)
}

func (u *user) heartbeat() string { return v1alpha1.ControllerNamePrefix + "a" }

func TestEveryViewSaysWhenItIsStale(t *testing.T) {
	for name, die := range map[string]func(*user){
		"scaled to 0": func(u *user) { _ = u.swarm.RemoveConfig(u.t.Context(), u.heartbeat()) },
		"killed":      func(u *user) { u.swarm.Advance(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				u := newUser(t).withController()
				u.run("apply -d -c compose.yml shop", exitOK)
				views := []string{"ls", "status shop", "history shop", "show shop", "diff shop 1"}
				isStale := regexp.MustCompile(`"stale": *true`).MatchString
				u.accept()
				// The model's clock is years from this machine's, and that alone makes nothing stale.
				for _, view := range views {
					if document := u.run(view+" -o json", exitOK); isStale(document) {
						t.Errorf("with a live controller, %s gives %s", view, document)
					}
				}
				u.run("status --wait shop", exitOK, "Ready")

				die(u)
				for _, view := range views {
					u.run(view, exitOK, "no controller is running, so the status is stale")
					if document := u.run(view+" -o json", exitOK); !isStale(document) {
						t.Errorf("%s gives %s", view, document)
					}
				}
				if document := u.run("status --watch --timeout 3s -o json shop", exitOK); !isStale(document) {
					t.Errorf("a watch gives %s", document)
				}
				u.run("status --wait shop", exitNoController, "stale")
				u.run("apply -c compose.yml shop", exitNoController)
			})
		})
	}
}

func TestAnOlderControllerGetsNoNewRequest(t *testing.T) {
	u := newUser(t).withShop()
	beat, _ := u.swarm.Config(t.Context(), u.heartbeat())
	delete(beat.Spec.Labels, "stackop.requests")
	if err := u.swarm.LabelConfig(t.Context(), beat, beat.Spec.Labels); err != nil {
		t.Fatal(err)
	}
	u.swarm.Writes()
	for command, what := range map[string]string{
		"scale shop web=3": "scale", "restart shop": "restart", "rollback shop --images-only": "--images-only",
		"rollback shop --now": "--now", "promote shop --now": "--now", "apply --now -c compose.yml shop": "--now",
	} {
		u.run(command, exitOther, "a controller runs v9, which is too old for "+what, "`stackop install`")
	}
	if writes := u.swarm.Writes(); len(writes) > 0 {
		t.Errorf("wrote %v", writes.Strings())
	}
	u.run("apply -d -m why -c compose.yml shop", exitOK, "Stored")
}

func TestMistakesInAnIncident(t *testing.T) {
	u := newUser(t).withShop()
	u.swarm.Writes()
	for command, words := range map[string]string{
		"scale shop":                  "as SERVICE=N",
		"scale shop web":              `"web" is not SERVICE=N`,
		"scale shop =3":               "is not SERVICE=N",
		"scale shop web=-1":           "a whole number from 0 to 10000",
		"scale shop web=many":         "a whole number",
		"scale shop web=100000":       "a whole number",
		"scale shop web=2 wbe=3":      "did you mean web?",
		"scale shop --reset web=2":    "with no count",
		"restart shop wbe":            "did you mean web?",
		"restart shop -d web web":     "--detach takes only one",
		"rollback shop -o json":       "only --dry-run prints a document",
		"show shop --revision 0":      "count from 1",
		"show shop --revision 9":      "there is no revision 9 of shop; `stackop history shop`",
		"diff shop":                   "use plan",
		"diff shop latest":            `"latest" is not a revision's number`,
		"logs shop wbe":               "did you mean web?",
		"logs shop --tail everything": "a number of lines, or all",
	} {
		u.run(command, exitOther, words)
	}
	if writes := u.swarm.Writes(); len(writes) > 0 {
		t.Errorf("a mistake wrote %v", writes.Strings())
	}
}

func TestRollbackHelpSaysAllThatItRestores(t *testing.T) {
	newUser(t).run("rollback --help", exitOK, "images", "configs", "secrets", "replicas and rollout policy")
}

func TestWhoAndWhyAreNoPartOfARevision(t *testing.T) {
	u := newUser(t).withController()
	u.run("apply -d -m first --author day-shift -c compose.yml shop", exitOK, "Stored")
	u.run("apply -d -m second --author night-shift -c compose.yml shop", exitOK, "no new one")
	var history []report.Revision
	err := json.Unmarshal([]byte(u.accept().run("history shop -o json", exitOK)), &history)
	if err != nil || len(history) != 1 || history[0].Author != "day-shift" || history[0].Note != "first" {
		t.Errorf("got %+v, %v", history, err)
	}
}

func TestWhatShowAndDiffHide(t *testing.T) {
	u := newUser(t).withController()
	key := realsops.NewKey(t)
	t.Setenv("SOPS_AGE_KEY", string(key.Private))
	u.write("compose.yml", webFile+`    command: ['--key=${KEY}']
    environment: [PLAIN]
    configs: [site, tls]
    secrets: [password]
    x-stackop:
      rollout: {checks: [{http: {port: 80, headers: {X-Token: '${PLAIN}'}}}]}
configs: {site: {file: site.conf}, tls: {file: tls.enc}}
secrets: {password: {file: password.txt}}
`)
	const files = " --sops --env-file prod.env -c compose.yml shop"
	for _, n := range []string{"1", "2"} {
		t.Setenv("PLAIN", "variable"+n)
		u.write("site.conf", "listen 80\nworkers "+n+"\n")
		u.write("password.txt", "hunter"+n)
		u.write("prod.env", string(realsops.Encrypt(t, "prod.env", []byte("KEY=hunter-key"+n+"\n"), key.Recipient)))
		u.write("tls.enc", string(realsops.Encrypt(t, "tls.enc", []byte("hunter-tls"+n+"\n"), key.Recipient)))
		u.run("apply -d"+files, exitOK, "Stored")
	}
	u.accept()
	for _, command := range []string{"show shop", "show shop --revision 1", "diff shop 1", "diff shop 2 1"} {
		for _, format := range []string{" -o text", " -o json"} {
			hidden, shown := u.run(command+format, exitOK, "(hidden)"), u.run(command+format+" --show-env", exitOK, "variable")
			if strings.Contains(hidden, "variable") || strings.Contains(hidden+shown, "hunter") {
				t.Errorf("%s gives\n%s\nand with --show-env\n%s", command+format, hidden, shown)
			}
		}
	}
	u.run("diff shop 1", exitOK, "-workers 1", "+workers 2", "it comes from an encrypted file")
}
