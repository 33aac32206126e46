package page

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/test/browser"
	"github.com/stackop/stackop/test/lab"
)

// traefik serves TLS with its own certificate, on the network and the entry point that docs/page.md names.
const traefik = `
	services:
	  proxy:
	    image: ${PROBE}:1
	    entrypoint:
	      - /traefik
	      - --global.checkNewVersion=false
	      - --entryPoints.websecure.address=:443
	      - --providers.swarm.refreshSeconds=1s
	      - --providers.swarm.constraints=Label("stackop.role", "ui")
	    ports: [{target: 443, mode: host}]
	    networks: [proxy]
	    volumes: [/var/run/docker.sock:/var/run/docker.sock, ${TRAEFIK}]
	networks: {proxy: {external: true}}`

// commandsUnder returns the first block of commands under a heading of docs/page.md.
func commandsUnder(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "page.md"))
	found := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if found == nil {
		t.Fatalf("docs/page.md has no commands under %q: %v", heading, err)
	}
	return string(found[1])
}

func TestTheTeamsPageBehindTraefik(t *testing.T) {
	s := sideBySide(t)
	tasksOf := func(service string) []swarm.Task {
		tasks, err := s.Lab.Engine(t).Tasks(t.Context(), engine.Filter{NamePrefixes: []string{service + "."}})
		if err != nil {
			t.Fatal(err)
		}
		return slices.DeleteFunc(tasks, func(task swarm.Task) bool { return !lab.IsRunning(task) })
	}
	controllersBefore := lab.IDs(tasksOf(v1alpha1.ControllerService))
	storeUsers := func(secret, hashFlag string, users ...string) {
		var file strings.Builder
		for _, user := range users {
			file.WriteString(s.WithStdin(lab.Password(user)).Run(lab.Program(t, "htpasswd"), "-ni", hashFlag, user).Exits(t, 0).Stdout)
		}
		s.WithStdin(file.String()).Docker("secret", "create", secret, "-").OK(t)
	}
	s.Docker("network", "create", "-d", "overlay", "proxy").OK(t)
	s.Deploy(traefik, lab.TraefikMounts(t))
	proxy := s.AwaitRunning("proxy", 1)[0]
	port := s.Lab.Forward(t, fmt.Sprint(s.Lab.Node(t, proxy.NodeID).Address, ":", proxy.Status.PortStatus.Ports[0].PublishedPort))

	s.Stackop("install", "--ui-operators", "oncall").Exits(t, 1, "add --ui-users-secret")
	storeUsers("ui-users-md5", "-m", "oncall")
	s.Stackop("install", "--ui-users-secret", "ui-users-md5").Exits(t, 1, "the page does not start", "line 1", "not a whole bcrypt hash")
	storeUsers("ui-users-1", "-B", "oncall", "support")
	s.Stackop("install", "--ui-users-secret", "ui-users-1", "--ui-operators", "oncall").Exits(t, 0, "nothing can reach it yet")
	path := strings.Join([]string{filepath.Dir(s.Lab.Binary(t)), filepath.Dir(lab.Program(t, "docker")), os.Getenv("PATH")}, ":")
	s.WithEnv("PATH="+path).Run("bash", "-ec", commandsUnder(t, "Behind Traefik")).Exits(t, 0, "publishes no port")
	s.Stackop("install").Exits(t, 0, "stackop-ui is up to date")
	if shown := s.Docker("service", "inspect", "-f", "{{.Endpoint.Ports}} {{len .Spec.TaskTemplate.ContainerSpec.Secrets}}",
		v1alpha1.UIService).OK(t); shown != "[] 1" {
		t.Errorf("its ports, and the number of its secrets, are %s", shown)
	}

	open := func(user string) *browser.Tab {
		url := fmt.Sprintf("https://ops.example:%d/stacks/%s", port, s.Name)
		tab := browser.Start(t).Open("about:blank")
		lab.Eventually(t, "Traefik leads to the page", func() error { return tab.TryGo(url, ".login") })
		logIn(tab, user)
		tab.Await("#service-proxy", "Ready 1/1")
		return tab
	}
	oncall := open("oncall")
	oncall.Click("#service-proxy", "Hold")
	confirm(oncall, "Hold proxy", "stop writing to proxy")
	s.Stackop("history", s.Name).Exits(t, 0, "hold proxy by oncall: because of Hold proxy")
	s.Do(v1alpha1.VerbRelease)
	support := open("support")
	support.Await(".who", "read only")

	storeUsers("ui-users-2", "-B", "oncall")
	s.Stackop("install", "--ui-users-secret", "ui-users-2").OK(t)
	support.Fill("Name", "support")
	support.Fill("Password", lab.Password("support")+"\r")
	support.Await(".login", "is wrong")
	logIn(oncall, "oncall")
	oncall.Await(".heading", "Hold all")

	s.Lab.KillTask(t, tasksOf(v1alpha1.UIService)[0])
	logIn(oncall, "oncall")
	s.Stackop("install", "--no-ui").Exits(t, 0, "Removing the service stackop-ui")
	oncall.Await("#disconnected")
	if after := lab.IDs(tasksOf(v1alpha1.ControllerService)); !slices.Equal(after, controllersBefore) {
		t.Errorf("the controllers' tasks were %v, and are %v", controllersBefore, after)
	}
}
