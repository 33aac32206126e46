package install

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/model"
)

// installUIOn is installOn for the page alone.
func installUIOn(t *testing.T, s *model.Swarm, image string, options UIOptions) error {
	in := installerOf(t, s, Options{Image: image, UI: options})
	if err := in.validate(); err != nil {
		return err
	}
	page, err := in.prepareUI(t.Context())
	if err != nil || page == nil {
		return err
	}
	want := must(in.prepare(t.Context(), nil))
	_, err = in.write(t.Context(), uiService, "", func(live swarm.ServiceSpec) swarm.ServiceSpec { return page.applyTo(live, want) })
	s.Advance(time.Minute)
	return err
}

func TestThePageKeepsWhatAnUpgradeDoesNotSet(t *testing.T) {
	s := newSwarm(3)
	must(s.CreateSecret(t.Context(), swarm.SecretSpec{Annotations: swarm.Annotations{Name: "users"}, Data: []byte("a")}))
	for _, step := range []struct {
		image   string
		options UIOptions
		want    string
	}{
		{firstRelease, UIOptions{}, "none"},
		{firstRelease, UIOptions{UsersSecret: "users"}, "stackop:1 users [] []"},
		{firstRelease, UIOptions{Operators: []string{"a", "b"}, Port: new(uint32(81))}, "stackop:1 users [STACKOP_UI_OPERATORS=a,b] [81]"},
		{secondRelease, UIOptions{}, "stackop:2 users [STACKOP_UI_OPERATORS=a,b] [81]"},
		{secondRelease, UIOptions{Operators: []string{}, Port: new(uint32)}, "stackop:2 users [] []"},
	} {
		must(0, installUIOn(t, s, step.image, step.options))
		got := "none"
		if service, found := s.Service(v1alpha1.UIService); found {
			c := service.Spec.TaskTemplate.ContainerSpec
			image, _, _ := strings.Cut(path.Base(c.Image), "@")
			var secrets []string
			for _, secret := range c.Secrets {
				secrets = append(secrets, secret.SecretName)
			}
			var ports []uint32
			for _, port := range cmp.Or(service.Spec.EndpointSpec, &swarm.EndpointSpec{}).Ports {
				ports = append(ports, port.PublishedPort)
			}
			got = fmt.Sprintf("%s %s %v %v", image, strings.Join(secrets, ","), c.Env, ports)
		}
		if got != step.want {
			t.Errorf("after %+v the page is %q, want %q", step.options, got, step.want)
		}
	}
	if left := must(Uninstall(t.Context(), withoutImages{Engine: s}, Options{})); len(left.Siblings) > 0 {
		t.Errorf("uninstall leaves %v", left.Siblings)
	}
}

type withoutImages struct {
	engine.Engine
	Images
}

func TestBadOptionsForThePageWriteNothing(t *testing.T) {
	s := newSwarm(1)
	for want, options := range map[string]UIOptions{
		"add --ui-users-secret":  {Port: new(uint32(81))},
		"there is no secret":     {UsersSecret: "users"},
		"with no scheme or port": {HostNames: []string{"https://ops.example"}},
		"not a user's name":      {Operators: []string{"{{.Node.ID}}"}},
		"takes no --ui- flag":    {Remove: true, Network: "proxy"},
	} {
		err := Install(t.Context(), withoutImages{Engine: s}, Options{Image: firstRelease, UI: options})
		if services := must(s.Services(t.Context(), engine.Filter{})); !strings.Contains(fmt.Sprint(err), want) || len(services) > 0 {
			t.Errorf("%+v gives %v, and %d services", options, err, len(services))
		}
	}
}
