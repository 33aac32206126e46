package docs

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/test/lab"
)

// incidentStack would wait an hour for each canary, and then for a person.
const incidentStack = `
	x-stackop:
	  rollout: {soak: 1h, promote: Manual}
	services:
	  db:
	    image: ${PROBE}:1.26
	    volumes: [data:/data]
	    secrets: [password]
	  migrate:
	    image: ${PROBE}:${TAG}
	    environment: {MODE: job}
	    depends_on: [db]
	    deploy: {restart_policy: {condition: none}}
	  web:
	    image: ${PROBE}:${TAG}
	    depends_on: [migrate]
	    secrets: [password]
	    deploy: {replicas: 2, update_config: {parallelism: 0, monitor: 1s, order: start-first}}
	secrets:
	  password: {file: ./password.txt}
	volumes:
	  data:
`

func TestIncidents(t *testing.T) {
	s := newReader(t)
	s.Lab.PushProbe(t, "1.28", "1.29")
	s.Lab.Install(t, 1)
	s.Write("shop.yml", s.Expand(incidentStack))
	s.Write("password.txt", "first password")
	release := func(tag string, flags ...string) {
		t.Helper()
		s.In(s.Dir).WithEnv("TAG=" + tag).
			Stackop(append([]string{"apply", "-c", "shop.yml", "shop", "--author", "pipeline"}, flags...)...).OK(t)
	}
	shift := func(name string) { s.Shell = s.WithEnv("GITHUB_TRIGGERING_ACTOR=" + name) }
	release("1.26")
	release("1.27", "--detach")
	s.AwaitRunning("web-canary", 1)

	var others, web lab.Mark
	s.follow(t, "docs/incidents.md", func(block string) {
		switch has := func(text string) bool { return strings.Contains(block, text) }; {
		case has("web=4"):
			shift("day-shift")
			others = s.Mark("db", "migrate", "web-canary")
		case has("stackop abort"):
			s.Runs("web", 4, "1.26")
			s.Await(v1alpha1.PhaseCanary)
			others.Untouched()
			web = s.Mark("web")
		case has("apply --now"):
			web.Untouched()
			shift("evening-shift")
		case has("stackop diff"):
			s.Runs("web", 4, "1.28")
			s.Write("password.txt", "second password")
			release("1.29", "--now")
			others, web = s.Mark("db", "migrate"), s.Mark("web")
			shift("night-shift")
		case has("--images-only"):
			checkPreviews(t, s)
			web.Untouched()
		case has("stackop restart"):
			s.Runs("web", 4, "1.28")
			for _, task := range slices.Concat(s.Running("web"), s.Running("db")) {
				if got := s.SecretOf(task, "password"); got != "second password" {
					t.Errorf("after the rollback a task reads %q", got)
				}
			}
		case has("# exits 6"):
			s.Docker("service", "scale", v1alpha1.ControllerService+"=0").OK(t)
			s.Lab.AwaitControllers(t, 0)
		case has("--reset"):
			s.AwaitRunning("web", 5)
		}
	})
	s.Runs("web", 2, "1.28")
	others.Untouched()
	checkRecord(t, s)
}

func checkPreviews(t *testing.T, s *reader) {
	t.Helper()
	whole := document[report.Plan](t, s, "rollback", "shop", "--dry-run")
	if whole.Restores != 3 || !slices.Equal(whole.Stateful, []string{"db"}) {
		t.Errorf("a whole rollback restores revision %d and restarts the stateful %v", whole.Restores, whole.Stateful)
	}
	images := document[report.Plan](t, s, "rollback", "shop", "--dry-run", "--images-only")
	if len(images.Changes) != 1 || images.Changes[0].Service != "web" || len(images.Changes[0].Secrets) > 0 {
		t.Errorf("a rollback of the images would make these changes: %+v", images.Changes)
	}
	if revision := s.Status().Revision; revision != 4 {
		t.Errorf("after the previews the newest revision is %d", revision)
	}
}

func checkRecord(t *testing.T, s *reader) {
	t.Helper()
	var got []string
	for _, r := range document[[]report.Revision](t, s, "history", "shop") {
		got = append(got, fmt.Sprintf("%d by %s, now=%t: %s", r.Revision, r.Author, r.Now, r.Note))
		for _, action := range r.Actions {
			got = append(got, fmt.Sprintf("%s by %s: %s", action.Verb, action.Author, action.Note))
		}
	}
	want := []string{
		"1 by pipeline, now=false: ",
		"2 by pipeline, now=false: ",
		"scale by day-shift: a sale has started",
		"abort by day-shift: the canary logs errors",
		"3 by evening-shift, now=true: fix the checkout",
		"4 by pipeline, now=true: ",
		"rollback by night-shift: the checkout returns 500",
		"5 by night-shift, now=true: the checkout returns 500",
		"restart by night-shift: leaked connections",
		"hold by night-shift: debugging",
		"release by night-shift: ",
		"scale by on-call: still busy",
		"scale by night-shift: ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("history has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	s.Stackop("history", "shop").Exits(t, 0, "scale web=4 by day-shift", "evening-shift", "rollback to 3 --images-only --now")
}

func document[T []report.Revision | report.Plan](t *testing.T, s *reader, args ...string) (doc T) {
	t.Helper()
	if err := json.Unmarshal([]byte(s.Stackop(append(args, "-o", "json")...).OK(t)), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}
