package sibling

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

var (
	httpCheck       = v1alpha1.Check{HTTP: &v1alpha1.HTTPCheck{Port: 8080, Path: "ready"}}
	jobCheck        = v1alpha1.Check{Job: &v1alpha1.JobCheck{Image: "smoke:1@sha256:1", Command: []string{"run"}}}
	prometheusCheck = v1alpha1.Check{Prometheus: &v1alpha1.PrometheusCheck{URL: "http://p:9090", Query: "up", Min: new(1.0)}}
)

func subject(t *testing.T) Subject {
	return Subject{
		Canary: Side{Canary(identity, "shop_web-canary", web(t), web(t), 2, Exposure{Shared: true}), parse[[]swarm.Task](t, `[
			{"ID": "b", "NetworksAttachments": [{"Addresses": ["10.0.1.9/24"]}]},
			{"ID": "a", "NetworksAttachments": [{"Network": {"Spec": {"Ingress": true}}, "Addresses": ["10.0.0.5/24"]}, {"Addresses": ["10.0.1.8/24"]}]}]`)},
		Stable: Side{Spec: web(t)}, SecretName: func(name string) string { return name + "-1a2b" },
		Image: "stackop:1", Soak: 5 * time.Second, Deadline: 100 * time.Second,
	}
}

func TestChecksRunInTheCanarysNetworks(t *testing.T) {
	for name, test := range map[string]struct {
		check     v1alpha1.Check
		args, env []string
	}{
		"http :8080/ready": {check: httpCheck, args: []string{"http", "--patience=1m30s", "http://10.0.1.8:8080/ready", "http://10.0.1.9:8080/ready"}},
		"job smoke:1 run":  {check: jobCheck, args: []string{"run"}, env: []string{"CANARY_HOST=shop_web-canary"}},
		"prometheus up":    {check: prometheusCheck, args: []string{"prometheus", "--patience=20s", "--outage=5s", "--url=http://p:9090", "--query=up", "--min=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := Check(identity, "check", test.check, subject(t))
			if err != nil {
				t.Fatal(err)
			}
			checkEqual(t, name, CheckName(test.check))
			checkEqual(t, test.args, s.TaskTemplate.ContainerSpec.Args)
			checkEqual(t, test.env, s.TaskTemplate.ContainerSpec.Env)
			checkEqual(t, []swarm.NetworkAttachmentConfig{{Target: "front"}}, s.TaskTemplate.Networks)
		})
	}
}

func TestAChecksNameHasNoControlCharacters(t *testing.T) {
	for want, check := range map[string]v1alpha1.Check{
		"http :80/a b":     {HTTP: &v1alpha1.HTTPCheck{Port: 80, Path: "/a\u202eb"}},
		"job smoke:1 [2J":  {Job: &v1alpha1.JobCheck{Image: "smoke:1", Command: []string{"\x1b[2J"}}},
		"prometheus up or": {Prometheus: &v1alpha1.PrometheusCheck{Query: "up\u2066\n\u009bor"}},
	} {
		checkEqual(t, want, CheckName(check))
	}
}

func TestACheckThatCannotRunSaysWhy(t *testing.T) {
	for _, test := range []struct {
		check  v1alpha1.Check
		spoil  func(*Subject)
		reason string
	}{
		{httpCheck, func(s *Subject) { s.Canary.Tasks = nil }, "no running task"},
		{httpCheck, func(s *Subject) { s.Canary.Tasks[0].NetworksAttachments = nil }, "no overlay network"},
		{jobCheck, func(s *Subject) { s.Canary.Spec.TaskTemplate.Networks[0].Target = "host" }, "no overlay network"},
		{prometheusCheck, func(s *Subject) { s.Image = "" }, "stackop install"},
		{v1alpha1.Check{}, func(*Subject) {}, "none of http, job and prometheus"},
	} {
		s := subject(t)
		test.spoil(&s)
		if _, err := Check(identity, "check", test.check, s); err == nil || !strings.Contains(err.Error(), test.reason) {
			t.Errorf("%s: got %v, want %q", CheckName(test.check), err, test.reason)
		}
	}
}

func TestAQueryNamesTheTasksOfEitherSide(t *testing.T) {
	for query, want := range map[string]string{
		`up{task=~"{{canary.tasks}}"}`:                   `up{task=~"(a|b)"}`,
		`up{instance=~"{{ canary.addresses }}"}`:         `up{instance=~"(10[.]0[.]1[.]8|10[.]0[.]1[.]9)(:[0-9]+)?"}`,
		`"{{canary.service}}" "{{stable.service}}"`:      `"shop_web-canary" "shop_web"`,
		`up{task=~"{{stable.tasks}}", x="{{whatever}}"}`: `up{task=~"(none)", x="{{whatever}}"}`,
	} {
		s, err := Check(identity, "check", v1alpha1.Check{Prometheus: &v1alpha1.PrometheusCheck{Query: query}}, subject(t))
		if args := s.TaskTemplate.ContainerSpec.Args; err != nil || !slices.Contains(args, "--query="+want) {
			t.Errorf("%s gives %q, %v", query, args, err)
		}
	}
}
