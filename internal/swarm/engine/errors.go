package engine

import "errors"

// Every error of an Engine matches exactly one of these under errors.Is. Its
// text is the engine's own words, without the transport's wrapping.
var (
	// ErrConflict means that the version was stale or the name is taken: read and plan again.
	ErrConflict = errors.New("conflict")
	// ErrNotFound means that the object, or one that it refers to, does not exist.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that the engine understood and said no. The same call would fail again.
	ErrRefused = errors.New("refused")
	// ErrUnknownOutcome means that no answer came. A write may still commit later.
	ErrUnknownOutcome = errors.New("unknown outcome")
)

// kindError is an error of one of the four kinds.
type kindError struct {
	kind  error
	text  string
	cause error
}

func (e *kindError) Error() string        { return e.text }
func (e *kindError) Is(target error) bool { return target == e.kind }
func (e *kindError) Unwrap() error        { return e.cause }

// NewError returns an error of one of the four kinds, as an Engine would.
func NewError(kind error, text string) error {
	return WrapError(kind, text, nil)
}

// WrapError is NewError with a cause, which errors.Is and errors.As can find.
func WrapError(kind error, text string, cause error) error {
	return &kindError{kind: kind, text: text, cause: cause}
}
