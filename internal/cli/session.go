package cli

import (
	"io"
	"sync"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/flags"
	"github.com/spf13/pflag"

	"github.com/stackop/stackop/internal/cli/view"
	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/swarm/docker"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// session is what every command works with: the user's streams and Docker settings.
type session struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out and err print for people, on stdout and stderr.
	out, err *view.Printer
	// warned holds the warnings printed so far, without their files and lines.
	warned map[string]bool

	docker dockerSettings
	// engine does not connect until its first call.
	engine func() (engine.Engine, error)
}

func newSession(stdin io.Reader, stdout, stderr io.Writer) *session {
	s := &session{
		stdin: stdin, stdout: stdout, stderr: stderr,
		out: view.NewPrinter(stdout), err: view.NewPrinter(stderr), warned: map[string]bool{},
	}
	s.engine = sync.OnceValues(func() (engine.Engine, error) {
		e, err := s.docker.connect()
		if err != nil {
			return nil, err
		}
		return e, nil
	})
	return s
}

func (s *session) client() (client.Client, error) {
	e, err := s.engine()
	return client.New(e), err
}

// warn leaves out what an earlier call has said. The controllers repeat the
// warnings about a file, with the lines of the stored manifest in place of the user's.
func (s *session) warn(warnings ...string) {
	for _, warning := range warnings {
		if !s.warned[store.WarningWithoutPosition(warning)] {
			s.err.Warn(warning)
		}
	}
	for _, warning := range warnings {
		s.warned[store.WarningWithoutPosition(warning)] = true
	}
}

// dockerSettings are read on first use, so that a command which works offline never depends on them.
type dockerSettings struct {
	connect func() (*docker.Engine, error)
	config  func() *configfile.ConfigFile
}

// dockerFromFlags adds the flags by which `docker` chooses an engine, and finds it as `docker` does.
func dockerFromFlags(set *pflag.FlagSet, stderr io.Writer) dockerSettings {
	options := flags.NewClientOptions()
	all := pflag.NewFlagSet("docker", pflag.ContinueOnError)
	options.InstallFlags(all)
	// To `docker stack deploy`, and so to apply, -c is a Compose file.
	all.Lookup("context").Shorthand = ""
	all.Lookup("context").Usage = "Docker context to use (overrides DOCKER_HOST and DOCKER_CONTEXT)"
	for _, name := range []string{"context", "host", "config", "tls", "tlsverify", "tlscacert", "tlscert", "tlskey"} {
		flag := all.Lookup(name)
		flag.Hidden = name != "context" && name != "host"
		set.AddFlag(flag)
	}

	file := sync.OnceValue(func() *configfile.ConfigFile {
		config.SetDir(options.ConfigDir)
		return config.LoadDefaultConfigFile(stderr)
	})
	return dockerSettings{
		config: file,
		connect: func() (*docker.Engine, error) {
			options.SetDefaultOptions(all)
			return docker.FromCLI(options, file())
		},
	}
}

// authFor returns the encoded login for an image's registry, from `docker login` or a credential helper.
func (d dockerSettings) authFor(image string) (string, error) {
	return command.RetrieveAuthTokenFromImage(d.config(), image)
}
