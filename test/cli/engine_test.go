package cli

import (
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackop/stackop/test/lab"
)

// idle deploys at once, since it starts no task.
const idle = `
	services:
	  web: {image: "${PROBE}:1", deploy: {replicas: 0}}
	`

// lost is a user with Docker settings of their own, whose DOCKER_HOST leads nowhere.
func lost(s *lab.Stack) lab.Shell {
	return s.WithEnv("DOCKER_CONFIG="+filepath.Join(s.Dir, "docker"), "DOCKER_HOST=unix://"+filepath.Join(os.TempDir(), s.Name+".sock"))
}

func TestContexts(t *testing.T) {
	s := newStack(t)
	user, manager, worker := lost(s), s.Lab.Nodes[0], s.Lab.Nodes[1]
	user.Docker("context", "create", "prod", "--docker", "host="+manager.Host).OK(t)
	user.Stackop("ls").Exits(t, 1, "Start Docker")
	user.Stackop(as("apply", s.ApplyArgs(idle), "--context", "prod")...).OK(t)
	user.Stackop("-H", manager.Host, "ls").Exits(t, 0, s.Name)
	user.WithEnv("DOCKER_HOST=", "DOCKER_CONTEXT=prod").Stackop("ls").Exits(t, 0, s.Name)
	user.Docker("context", "use", "prod").OK(t)
	user.WithEnv("DOCKER_HOST=").Stackop("ls").Exits(t, 0, s.Name)

	worker.Stackop("ls").Exits(t, 1, "is a worker", "manager")
	worker.In(s.Dir).Stackop(s.ApplyArgs(idle)...).Exits(t, 1, "is a worker")
}

func TestTLS(t *testing.T) {
	s := newStack(t)
	socket := strings.TrimPrefix(s.Lab.Nodes[0].Host, "unix://")
	server := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}},
	})
	defer server.Close()
	s.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	user := lost(s).WithEnv("DOCKER_HOST=tcp://"+server.Listener.Addr().String(), "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH="+s.Dir)
	user.Stackop(s.ApplyArgs(idle)...).Exits(t, 0, "is Ready")
}

// The ssh here is a script, which does what a real one would have the manager do.
func TestSSH(t *testing.T) {
	s := newStack(t)
	script := "#!/bin/sh\necho \"$@\" >>logins\nexec " + lab.Program(t, "docker") + " -H " + s.Lab.Nodes[0].Host + " system dial-stdio\n"
	if err := os.Chmod(s.Write("ssh", script), 0o700); err != nil {
		t.Fatal(err)
	}
	user := lost(s).WithEnv("PATH="+s.Dir, "DOCKER_HOST=ssh://deploy@manager.invalid")
	lacks(t, user.Stackop(s.ApplyArgs(idle)...).Exits(t, 0, "is Ready"), "WARN")
	s.Run("cat", "logins").Exits(t, 0, "-l deploy", "manager.invalid")
}

func TestAsADockerPlugin(t *testing.T) {
	s := newStack(t)
	plugins := filepath.Join(s.Dir, "docker", "cli-plugins")
	if err := os.MkdirAll(plugins, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(s.Lab.Binary(t), filepath.Join(plugins, "docker-stackop")); err != nil {
		t.Fatal(err)
	}
	user := lost(s)
	user.Docker("context", "create", "prod", "--docker", "host="+s.Lab.Nodes[0].Host).OK(t)
	plugin := func(args ...string) lab.Result {
		return user.Docker(append([]string{"-c", "prod", "stackop"}, args...)...)
	}
	plugin(s.ApplyArgs(idle)...).Exits(t, 0, "is Ready")
	plugin(s.ApplyArgs("services: {web: {imag: x}}")...).Exits(t, 2, "imag")
	plugin("version").Exits(t, 0, "Client:", "Controller:", "on n1")
	plugin("apply", "--help").Exits(t, 0, "docker stackop apply", "--compose-file", "Examples")
	user.Docker("--help").Exits(t, 0, "stackop*")
	user.WithEnv("DOCKER_HOST="+s.Lab.Nodes[0].Host).Docker("__complete", "stackop", "status", "").Exits(t, 0, s.Name)
}
