package engine

import (
	"errors"
	"regexp"
	"strings"

	"github.com/containerd/errdefs"
)

// failure is an error with its kind. The cause stays within reach of errors.Is and errors.As.
type failure struct {
	kind  error
	text  string
	cause error
}

func (f *failure) Error() string        { return f.text }
func (f *failure) Is(target error) bool { return target == f.kind }
func (f *failure) Unwrap() error        { return f.cause }

// NewError returns an error of one of the four kinds, as an Engine would.
func NewError(kind error, text string) error {
	return &failure{kind: kind, text: text}
}

var (
	wrapping = regexp.MustCompile(`Error response from daemon: |rpc error: code = \w+ desc = `)

	// Swarm gives these a status that hides what they are, so only the text tells.
	conflictText = regexp.MustCompile(`^update out of sequence$|^network with name \S+ already exists$`)
	missingText  = regexp.MustCompile(`^(config|secret)s? not found: |^network \S+ not found$`)
	tooLargeText = regexp.MustCompile(`raft message is too large|message larger than max`)
)

// classify gives err its kind. Whatever is not known to be an answer is an unknown outcome.
func classify(err error) error {
	if err == nil {
		return nil
	}
	var sorted *failure
	if errors.As(err, &sorted) && sorted.kind != nil {
		return err
	}
	text := plain(err)
	return &failure{kind: kindOf(err, text), text: text, cause: err}
}

func plain(err error) string {
	return strings.TrimSpace(wrapping.ReplaceAllString(err.Error(), ""))
}

func kindOf(err error, text string) error {
	switch {
	case errdefs.IsConflict(err), errdefs.IsAlreadyExists(err), conflictText.MatchString(text):
		return ErrConflict
	case errdefs.IsNotFound(err), missingText.MatchString(text):
		return ErrNotFound
	case errdefs.IsInvalidArgument(err), errdefs.IsFailedPrecondition(err), errdefs.IsNotImplemented(err),
		errdefs.IsPermissionDenied(err), errdefs.IsUnauthorized(err), tooLargeText.MatchString(text):
		return ErrRefused
	default:
		return ErrUnknownOutcome
	}
}
