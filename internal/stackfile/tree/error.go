package tree

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Error is a fault in a user's input. It reads "line 7: field: cause; fix", on one line.
type Error struct {
	Position
	Field string
	Cause string
}

func (e *Error) Error() string {
	var parts []string
	if e.File != "" {
		parts = append(parts, e.File)
	}
	if e.Line > 0 {
		parts = append(parts, fmt.Sprintf("line %d", e.Line))
	}
	if e.Field != "" {
		parts = append(parts, shorten(e.Field, 200))
	}
	// Messages go into labels and onto terminals, and they quote the user's keys.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, strings.Join(append(parts, shorten(e.Cause, 600)), ": "))
}

// shorten cuts from the middle, because a message ends with its fix.
func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most/2]+"..."+text[len(text)-most/2:], "")
}

// Errorf returns an Error at p.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{Position: p, Cause: fmt.Sprintf(format, args...)}
}

// Errorf returns an Error at n's position, about n's field.
func (n *Node) Errorf(format string, args ...any) error {
	return &Error{Position: n.Position, Field: n.Path(), Cause: fmt.Sprintf(format, args...)}
}

// Mismatch says what n should have been. It never repeats n's value.
func (n *Node) Mismatch(want string) error {
	if strings.Contains(n.Text, NoBreakSpace) {
		return n.Errorf(noBreakSpaceFix)
	}
	return n.Errorf("is %s; write %s", n.Kind, want)
}

// Unknown says that n's key is none of the known ones, and which was probably meant.
func (n *Node) Unknown(known []string) error {
	if strings.Contains(n.Key, NoBreakSpace) {
		return n.Errorf(noBreakSpaceFix)
	}
	key := strings.ToLower(n.Key)
	best, least := "", min(len(key)/3, 3)+1
	for _, name := range known {
		if d := distance(shorten(key, 64), strings.ToLower(name)); d < least {
			best, least = name, d
		}
	}
	switch {
	case best != "":
		return n.Errorf("unknown field; did you mean %s?", best)
	case len(known) <= 10:
		return n.Errorf("unknown field; use one of %s", strings.Join(known, ", "))
	}
	return n.Errorf("unknown field; check its spelling and indentation, or remove it")
}

// distance counts the edits between two words, a swap of neighbours being one.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

// MaxWarnings is how many warnings are spelt out. The rest are only counted.
const MaxWarnings = 100

// Warnings collects what deserves a user's attention but stops nothing. A nil
// Warnings discards them.
type Warnings struct {
	messages []string
	seen     map[warning]bool
	// causes holds what may lie behind an error on the same line.
	causes map[Position]string
	// advice holds the messages that are only advice, and adviceCount counts those too that were not kept.
	advice      map[string]bool
	adviceCount int
}

type warning struct {
	at    Position
	cause string
}

// Add warns about n. A line that an alias repeats in many services is reported once.
func (w *Warnings) Add(n *Node, format string, args ...any) {
	if w == nil {
		return
	}
	key := warning{n.Position, n.Key + fmt.Sprintf(format, args...)}
	if w.seen[key] {
		return
	}
	if w.seen == nil {
		w.seen = map[warning]bool{}
	}
	w.seen[key] = true
	if len(w.messages) < MaxWarnings {
		w.messages = append(w.messages, n.Errorf(format, args...).Error())
	}
}

// Advise is Add for what --strict lets pass. Every new warning about a file that once had none is such advice.
func (w *Warnings) Advise(n *Node, format string, args ...any) {
	if w == nil {
		return
	}
	before := len(w.seen)
	w.Add(n, format, args...)
	if w.advice == nil {
		w.advice = map[string]bool{}
	}
	w.advice[n.Errorf(format, args...).Error()] = true
	w.adviceCount += len(w.seen) - before
}

// WithoutAdvice returns the messages less those that are only advice.
func (w *Warnings) WithoutAdvice(messages []string) []string {
	own := w.List()
	return slices.DeleteFunc(slices.Clone(messages), func(message string) bool {
		// If all are advice, so are those that the last message only counts.
		return w.advice[message] || (w.adviceCount == len(w.seen) && slices.Contains(own, message))
	})
}

// AddCause is Add for something, such as an unset variable, that may well lead to an error on the same line.
func (w *Warnings) AddCause(n *Node, format string, args ...any) {
	if w == nil {
		return
	}
	w.Add(n, format, args...)
	if w.causes == nil {
		w.causes = map[Position]string{}
	}
	if w.causes[n.Position] == "" {
		w.causes[n.Position] = fmt.Sprintf(format, args...)
	}
}

// Explain adds to an Error the cause that was noted for its line, if there is one.
func (w *Warnings) Explain(err error) error {
	var fault *Error
	if !errors.As(err, &fault) || w.causes[fault.Position] == "" {
		return err
	}
	explained := *fault
	explained.Cause += " (" + w.causes[fault.Position] + ")"
	return &explained
}

// List returns the warnings in the order in which they were found.
func (w *Warnings) List() []string {
	list := append([]string(nil), w.messages...)
	if more := len(w.seen) - len(list); more > 0 {
		list = append(list, fmt.Sprintf("and %d more warnings", more))
	}
	return list
}
