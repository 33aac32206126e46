package docker

import (
	"errors"
	"regexp"
	"strings"

	"github.com/containerd/errdefs"

	"github.com/stackop/stackop/internal/swarm/engine"
)

var (
	wrapping = regexp.MustCompile(`Error response from daemon: |rpc error: code = \w+ desc = `)

	// Swarm gives these a status that hides what they are, so only the text tells.
	conflictText = regexp.MustCompile(`^update out of sequence$|^network with name \S+ already exists$`)
	missingText  = regexp.MustCompile(`^(config|secret)s? not found: |^network \S+ not found$`)
	tooLargeText = regexp.MustCompile(`raft message is too large|message larger than max`)
)

// classify gives err its kind. An error that is not recognised as the engine's answer is an unknown outcome.
func classify(err error) error {
	if err == nil {
		return nil
	}
	for _, kind := range []error{engine.ErrConflict, engine.ErrNotFound, engine.ErrRefused, engine.ErrUnknownOutcome} {
		if errors.Is(err, kind) {
			return err
		}
	}
	text := message(err)
	return engine.WrapError(kindOf(err, text), text, err)
}

// message is the text of err without the prefixes that the client and gRPC add.
func message(err error) string {
	return strings.TrimSpace(wrapping.ReplaceAllString(err.Error(), ""))
}

func kindOf(err error, text string) error {
	switch {
	case errdefs.IsConflict(err), errdefs.IsAlreadyExists(err), conflictText.MatchString(text):
		return engine.ErrConflict
	case errdefs.IsNotFound(err), missingText.MatchString(text):
		return engine.ErrNotFound
	case errdefs.IsInvalidArgument(err), errdefs.IsFailedPrecondition(err), errdefs.IsNotImplemented(err),
		errdefs.IsPermissionDenied(err), errdefs.IsUnauthorized(err), tooLargeText.MatchString(text):
		return engine.ErrRefused
	default:
		return engine.ErrUnknownOutcome
	}
}
