package engine

import (
	"context"
	"errors"
)

// ErrNoRegistry marks an ErrUnknownOutcome that waiting will not cure: from where it was asked, the registry has no
// address, no route or no trusted certificate.
var ErrNoRegistry = errors.New("the registry cannot be reached from here")

// MayAnswerLater reports whether a registry that gave this error is worth asking again soon.
func MayAnswerLater(err error) bool {
	return errors.Is(err, ErrUnknownOutcome) && !errors.Is(err, ErrNoRegistry)
}

// TagReader is an Engine that can also ask registries from this process. ResolveImage has the engine download the
// manifest, which Docker Hub counts as a pull. A TagReader sends only a HEAD request, which it does not count.
type TagReader interface {
	// ReadTags returns a function that gives a tag's digest, and that is safe for concurrent use until ctx ends.
	ReadTags(ctx context.Context) func(reference, auth string) (digest string, err error)
}

// RegistryReader is an Engine that can ask registries from a controller's own process, at no cost in pulls.
// Its errors have the kinds of ResolveImage's.
type RegistryReader interface {
	// ListTags returns every tag of a repository, in no order.
	ListTags(ctx context.Context, repository, auth string) ([]string, error)
	// TagDigest returns the digest that a tag has now.
	TagDigest(ctx context.Context, reference, auth string) (string, error)
}
