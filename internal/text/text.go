// Package text bounds and cleans the messages that are stored in labels and shown to people.
package text

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/stackop/stackop/api/v1alpha1"
)

const maxMessage = 1000

// Line makes text fit for a label that people print: one bounded line, with
// nothing in it that a terminal would obey. Tasks and registries write part of it.
func Line(text string) string { return Within(text, maxMessage) }

// Within is Line with a limit of its own, in bytes.
func Within(text string, most int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, "?"))
	if len(text) > most {
		// The end of a message says what to do next, so the cut is in the middle.
		text = strings.ToValidUTF8(text[:most*2/3]+" ... "+text[len(text)-most/4:], "")
	}
	return strings.TrimSpace(text)
}

// FirstLine leaves out, for one, the stack of a panic.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// Distinct sorts names in place, and returns them without repeats or the empty one.
func Distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// List joins the first few names, and counts the rest.
func List(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

// Command spells out a command that a person can run next.
func Command(verb v1alpha1.Verb, stack string, flags ...string) string {
	return "`" + strings.Join(append([]string{"stackop", string(verb), stack}, flags...), " ") + "`"
}

// Commit shortens a commit's hash, as git does.
func Commit(hash string) string { return hash[:min(len(hash), 7)] }

// ShortDigest cuts an image's digest to the length that docker shows. Any other text stays as it is.
func ShortDigest(image string) string {
	const shown = 12
	if name, digest, found := strings.Cut(image, "@sha256:"); found && len(digest) == 64 {
		return name + "@sha256:" + digest[:shown]
	}
	return image
}

// Time is in UTC, so that people in different places can compare notes.
func Time(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// Origin reads "a1b2c3d by NAME: NOTE", less the parts that are not known.
func Origin(commit, author, note string) string {
	origin := Commit(commit)
	if author != "" {
		origin = strings.TrimSpace(origin + " by " + author)
	}
	if origin != "" && note != "" {
		origin += ": "
	}
	return origin + note
}

// Join is strings.Join, less the parts that are empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// When returns text if condition holds, and otherwise nothing.
func When(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
