package view

import (
	"cmp"
	"html/template"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/docker/go-units"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

var functions = template.FuncMap{
	"asset":      assetPath,
	"inlineCSS":  func() template.CSS { return template.CSS(Assets[stylesheet].Data) },
	"stackPath":  StackPath,
	"sourcePath": SourcePath,

	"clean":    clean,
	"prose":    prose,
	"sentence": sentence,
	"ago":      ago,
	"utc":      text.Time,
	"count":    text.Count,
	"list":     text.List,
	"commit":   text.Commit,
	"digest":   text.ShortDigest,
	"base":     path.Base,

	"phase":       phaseBadge,
	"result":      func(r v1alpha1.Result) Badge { return Badge{describe.ResultTone(r), string(r)} },
	"answer":      answerOf,
	"stackState":  stackStateBadge,
	"findingTone": describe.FindingTone,
	"fate":        describe.Fate,
	"how":         describe.How,
	"whyFailed":   describe.WhyFailed,
	"action":      describe.Action,
	"effect":      describe.Effect,
	"differences": ownDifferences,
	"lineKind":    lineKind,
}

// StackPath is the URL of a stack's view.
func StackPath(stack string) string { return "/stacks/" + url.PathEscape(stack) }

// SourcePath is the URL of a Source's view.
func SourcePath(source string) string { return "/sources/" + url.PathEscape(source) }

// Badge is a state. It is drawn as a shape and a word, so that it can be told without its colour.
type Badge struct {
	Tone describe.Tone
	Word string
}

// phaseBadge does not let a phase that no controller stands behind look good.
func phaseBadge(phase v1alpha1.Phase, stale bool) Badge {
	word := cmp.Or(inWords(string(phase)), "Waiting")
	if stale {
		return Badge{describe.Caution, word + " (stale)"}
	}
	return Badge{describe.PhaseTone(phase), word}
}

// answer is what the controllers have said to the request that a person has just stored.
type answer struct {
	Request string
	Phase   v1alpha1.Phase
	Message string
}

func answerOf(request string, phase v1alpha1.Phase, message string) answer {
	return answer{request, phase, message}
}

var innerCapital = regexp.MustCompile(`[a-z][A-Z]`)

// inWords turns a state such as AwaitingPromotion into "Awaiting promotion".
func inWords(state string) string {
	return innerCapital.ReplaceAllStringFunc(clean(state), func(pair string) string {
		return pair[:1] + " " + strings.ToLower(pair[1:])
	})
}

// clean drops a program's colours, and blanks the characters that could reorder or hide the text around them.
func clean(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return ' '
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(report.RedactMessage(s), "?")))
}

// span is a part of a message.
type span struct {
	Text string
	Code bool
}

// prose finds the commands in a message, which stand between backticks.
func prose(message string) (spans []span) {
	parts := strings.Split(clean(message), "`")
	if len(parts)%2 == 0 {
		return []span{{Text: clean(message)}}
	}
	for i, part := range parts {
		spans = append(spans, span{part, i%2 == 1})
	}
	return spans
}

// sentence is for a message of our own that starts with no name.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

// ago counts no seconds, so that a page at rest seldom changes.
func ago(then time.Time) string {
	if since := time.Since(then); since >= time.Minute {
		return strings.ToLower(units.HumanDuration(since)) + " ago"
	}
	return "just now"
}

// ownDifferences leaves out the label that the user did not write.
func ownDifferences(differences []spec.Difference) []spec.Difference {
	return slices.DeleteFunc(slices.Clone(differences), func(d spec.Difference) bool {
		return strings.HasSuffix(d.Field, "labels."+v1alpha1.LabelNamespace)
	})
}

func lineKind(line string) string {
	return map[string]string{"+": "added", "-": "removed"}[line[:min(len(line), 1)]]
}
