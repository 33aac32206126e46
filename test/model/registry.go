package model

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

type registry struct {
	// tags maps a reference to a digest, and images each digest ever pushed to its variables.
	tags   map[string]string
	images map[string][]string
	// logins maps a private repository to the credential that it wants.
	logins map[string]string
	// loaded is like images, for the references that every node has without a registry.
	loaded map[string][]string
	down   bool
}

func newRegistry() registry {
	return registry{tags: map[string]string{}, images: map[string][]string{}, logins: map[string]string{}, loaded: map[string][]string{}}
}

// Push publishes an image that sets the variables in env, each as "NAME=value".
// Its digest follows from both arguments, so another env moves the tag.
func (s *Swarm) Push(reference string, env ...string) (digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	repository, tag, _ := splitImage(reference)
	digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(append([]string{reference}, env...), "\n"))))
	s.registry.tags[repository+":"+tag] = digest
	s.registry.images[digest] = env
	return digest
}

// Tag points reference at an image that has been pushed.
func (s *Swarm) Tag(reference, digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	repository, tag, _ := splitImage(reference)
	s.registry.tags[repository+":"+tag] = digest
}

// Load puts an image on every node, and in no registry.
func (s *Swarm) Load(reference string, env ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	repository, tag, _ := splitImage(reference)
	s.registry.loaded[repository+":"+tag] = env
}

// RequireLogin makes a repository refuse every credential but auth.
func (s *Swarm) RequireLogin(repository, auth string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.logins[repository] = auth
}

// SetRegistryDown stops or resumes the answers to ResolveImage. Nodes go on
// pulling, as if they had every image cached.
func (s *Swarm) SetRegistryDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.down = down
}

// ResolveImage implements engine.Engine.
func (s *Swarm) ResolveImage(_ context.Context, reference, auth string) (engine.Image, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registry.down {
		return engine.Image{}, engine.NewError(engine.ErrUnknownOutcome, "dial tcp: connect: connection refused")
	}
	digest, err := s.registry.resolve(reference, auth)
	if err != nil {
		return engine.Image{}, err
	}
	return engine.Image{Digest: digest, Platforms: []swarm.Platform{{OS: "linux", Architecture: "amd64"}}}, nil
}

func (r registry) resolve(reference, auth string) (string, error) {
	repository, tag, digest := splitImage(reference)
	if login, private := r.logins[repository]; private && login != auth {
		return "", refused("no basic auth credentials")
	}
	if digest == "" {
		digest = r.tags[repository+":"+tag]
	}
	if _, pushed := r.images[digest]; !pushed {
		return "", engine.NewError(engine.ErrNotFound, "manifest unknown: manifest unknown")
	}
	return digest, nil
}

// pull returns the variables of an image, if a node can get it.
func (r registry) pull(reference, auth string) (env []string, found bool) {
	if digest, err := r.resolve(reference, auth); err == nil {
		return r.images[digest], true
	}
	repository, tag, digest := splitImage(reference)
	env, found = r.loaded[repository+":"+tag]
	return env, found && digest == ""
}

func splitImage(reference string) (repository, tag, digest string) {
	repository, digest, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		return repository[:colon], repository[colon+1:], digest
	}
	return repository, "latest", digest
}
