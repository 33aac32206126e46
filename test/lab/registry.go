package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

// RegistryUser is the one account of a private OwnRegistry.
const RegistryUser = "deployer"

// OwnRegistry is a registry that one test may stop, start and lock.
type OwnRegistry struct {
	Host string

	lab      *Lab
	dir      string
	password string
	process  *Process
}

// StartRegistry starts a registry that ends with the test. With a password, it admits only RegistryUser.
func (l *Lab) StartRegistry(t testing.TB, password string) *OwnRegistry {
	t.Helper()
	r := &OwnRegistry{Host: l.FreeAddress(t), lab: l, dir: t.TempDir()}
	config := fmt.Sprintf("version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", r.dir, r.Host)
	if password != "" {
		r.SetPassword(t, password)
		config += fmt.Sprintf("auth: {htpasswd: {realm: lab, path: %q}}\n", filepath.Join(r.dir, "htpasswd"))
	}
	r.write(t, "config.yml", config)
	r.Start(t)
	return r
}

// SetPassword replaces a private registry's password, at once.
func (r *OwnRegistry) SetPassword(t testing.TB, password string) {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	r.password = password
	r.write(t, "htpasswd", RegistryUser+":"+string(hash)+"\n")
}

// Login returns a Shell that has run `docker login`, with Docker settings of its own.
func (r *OwnRegistry) Login(t testing.TB) Shell {
	t.Helper()
	shell := r.lab.WithEnv("DOCKER_CONFIG=" + t.TempDir())
	shell.WithStdin(r.password).Docker("login", "-u", RegistryUser, "--password-stdin", r.Host).OK(t)
	return shell
}

// PushProbe pushes the probe under a tag, which is also its version, and returns the reference.
func (r *OwnRegistry) PushProbe(t testing.TB, tag string) string {
	t.Helper()
	r.PushProbeAs(t, tag, tag)
	return r.Host + "/probe:" + tag
}

// PushProbeAs pushes the probe under any tag, and returns its digest. That follows from version and env alone.
func (r *OwnRegistry) PushProbeAs(t testing.TB, tag, version string, env ...string) string {
	t.Helper()
	login := remote.WithAuth(&authn.Basic{Username: RegistryUser, Password: r.password})
	return r.lab.push(t, r.Host+"/probe:"+tag, probeImage(t, version, env), login)
}

// Stop takes the registry down.
func (r *OwnRegistry) Stop(t testing.TB) {
	t.Helper()
	r.process.Signal(t, os.Kill)
	r.process.Wait()
}

// Start brings it back, with its images.
func (r *OwnRegistry) Start(t testing.TB) {
	t.Helper()
	r.process = r.lab.Spawn(t, "docker-registry", "serve", filepath.Join(r.dir, "config.yml"))
	Eventually(t, "the registry answers", func() error {
		conn, err := r.lab.DialContext(t.Context(), "tcp", r.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (r *OwnRegistry) write(t testing.TB, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
