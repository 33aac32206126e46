package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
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
	// platforms has the digests that are not for the nodes' own, and withheld those that no node can pull.
	platforms map[string]swarm.Platform
	withheld  map[string]bool
	down      bool
}

func newRegistry() registry {
	return registry{
		tags: map[string]string{}, images: map[string][]string{}, logins: map[string]string{}, loaded: map[string][]string{},
		platforms: map[string]swarm.Platform{}, withheld: map[string]bool{},
	}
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

// Tag points reference at a digest. If that has not been pushed, the tag is listed and has no manifest.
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

// SetPlatform has the registry say that an image is for this platform alone.
func (s *Swarm) SetPlatform(digest string, platform swarm.Platform) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.platforms[digest] = platform
}

// Withhold stops or resumes the nodes' pulls of an image, as when its layers are missing. Its manifest is still served.
func (s *Swarm) Withhold(digest string, withheld bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.withheld[digest] = withheld
}

// RequireLogin makes a repository refuse every credential but auth.
func (s *Swarm) RequireLogin(repository, auth string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry.logins[repository] = auth
}

// SetRegistryDown stops or resumes the answers to ResolveImage, ListTags and TagDigest. Nodes go on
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
		return engine.Image{}, errRegistryDown
	}
	digest, err := s.registry.resolve(reference, auth)
	if err != nil {
		return engine.Image{}, err
	}
	platform := cmp.Or(s.registry.platforms[digest], swarm.Platform{OS: "linux", Architecture: "amd64"})
	return engine.Image{Digest: digest, Platforms: []swarm.Platform{platform}}, nil
}

var (
	_ engine.RegistryReader = (*Swarm)(nil)

	errRegistryDown = engine.NewError(engine.ErrUnknownOutcome, "dial tcp: connect: connection refused")
)

// TagDigest implements engine.RegistryReader.
func (s *Swarm) TagDigest(ctx context.Context, reference, auth string) (string, error) {
	image, err := s.ResolveImage(ctx, reference, auth)
	return image.Digest, err
}

// ListTags implements engine.RegistryReader.
func (s *Swarm) ListTags(_ context.Context, repository, auth string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registry.down {
		return nil, errRegistryDown
	}
	if login, private := s.registry.logins[repository]; private && login != auth {
		return nil, refused("no basic auth credentials")
	}
	var tags []string
	for reference := range s.registry.tags {
		if of, tag, _ := splitImage(reference); of == repository {
			tags = append(tags, tag)
		}
	}
	if len(tags) == 0 {
		return nil, engine.NewError(engine.ErrNotFound, "name unknown: repository name not known to registry")
	}
	slices.Sort(tags)
	return tags, nil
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
		return r.images[digest], !r.withheld[digest]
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
