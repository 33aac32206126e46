package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docker/cli/cli/compose/template"

	"github.com/stackop/stackop/internal/stackfile/tree"
)

var someVariables = Variables{Values: map[string]string{"A": "a", "EMPTY": "", "LARGE": strings.Repeat("x", 1<<20)}}

func interpolate(key, text string, warnings *tree.Warnings) (string, error) {
	root := &tree.Node{Kind: tree.Mapping}
	root.Set(key, root.NewText(text))
	err := Interpolate(root, someVariables, warnings)
	return root.Get(key).Text, err
}

var interpolations = []struct{ key, text, want, message string }{
	{text: "$A ${A}b $$A $$$A", want: "a ab $A $a"},
	{text: "${EMPTY:-d} ${EMPTY-d} ${UNSET-d} ${A:?m}", want: "d  d a"},
	{text: "${UNSET}", message: "UNSET is not set"},
	{text: "$A-suffix", want: "a", message: "write ${A}"},
	{text: "${A:?a well-known host}", want: "known host", message: "take the - out"},
	{text: "${UNSET:-$A}", want: "$A", message: "does not expand a variable within the default"},
	{text: "1$ $A", want: "1 a", message: "is dropped"},
	{key: "image", text: "app:${UNSET:-${ALSO:-$A}}", want: "app:a"},
	{text: "${EMPTY:?set it}", message: "EMPTY is required (set it)"},
	{text: "${A", message: "write $$"},
	{text: "${A:+x}|${EMPTY:+x}|${EMPTY+x}|${UNSET+x}", want: "x||x|"},
	{text: "${UNSET?set it}${A:+x}", message: "UNSET is required (set it)"},
	{text: "${A:+x", message: "write $$"},
	{text: "${A-a:-b}", want: "b", message: "whether or not that is set"},
	{text: "${A:-{x}}", want: "a}", message: "at the first }"},
	{text: "${UNSET:-/{id}/x}", want: "/{id/x}", message: "at the first }"},
	{text: "${A:?${B}}", want: "a}", message: "at the first }"},
	{text: "${A?which:?}", want: "a"},
	{text: "${UNSET:-{x}}", want: "{x}"},
	{text: strings.Repeat("$LARGE", 17), message: "repeat them less"},
	{text: strings.Repeat("$A", maxReferences+1), message: "use fewer"},
}

func TestInterpolate(t *testing.T) {
	for _, tc := range interpolations {
		var warnings tree.Warnings
		got, err := interpolate(tc.key, tc.text, &warnings)
		message := strings.Join(warnings.List(), "\n")
		if err != nil {
			message = fmt.Sprint(err)
		}
		if got != tc.want || !strings.Contains(message, tc.message) || (message == "") != (tc.message == "") {
			t.Errorf("%.40q gives %.40q and %q; want %q and %q", tc.text, got, message, tc.want, tc.message)
		}
	}
}

func TestTheOriginDecidesWhereDockerAndComposeDiffer(t *testing.T) {
	for _, tc := range []struct{ name, field, text, stored, given, included string }{
		{"an alternative before a variable", "user", "${A:+x} $A", "{A:+x} a", "x a", "x a"},
		{"a variable in an alternative", "user", "${A:+<${A}>}", "{A:+<a>}", "<a>", "<a>"},
		{"an alternative in a default", "user", "${UNSET:-${A:+x}}", "${A:+x}", "${A:+x}", "x"},
		{"a nested default in text", "user", "${A:-${B}}", "a}", "a}", "a"},
		{"a nested default in a number", "scale", "${UNSET:-${EMPTY:-2}}", "2", "2", "2"},
		{"a word after a nested default", "image", "${UNSET:-$A}-slim", "a", "a-slim", "a-slim"},
		{"a dash after a name", "user", "$A-x", "a", "a", "a-x"},
		{"a dollar alone", "user", "1$ $A", "1 a", "1 a", "1$ a"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for origin, want := range map[Origin]string{Stored: tc.stored, Given: tc.given, Included: tc.included} {
				root := &tree.Node{Kind: tree.Mapping}
				value := root.NewText(tc.text)
				root.Ensure("services", "web").Set(tc.field, value)
				var warnings tree.Warnings
				err := Interpolate(root, Variables{Values: someVariables.Values, Origin: origin}, &warnings)
				if err != nil || value.Text != want {
					t.Errorf("origin %d gives %q, %v; want %q", origin, value.Text, err, want)
				}
				if got := warnings.List(); (len(got) == 0) != (want == tc.included) {
					t.Errorf("origin %d gives %q with the warnings %q", origin, value.Text, got)
				}
			}
		})
	}
}

func FuzzInterpolate(f *testing.F) {
	for _, tc := range interpolations[:19] {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ours, err := interpolate("", text, nil); err == nil {
			theirs, err := template.Substitute(text, someVariables.Lookup)
			if (err != nil && !hasAlternative(text) && !twoQuestions.MatchString(text)) || (err == nil && ours != theirs) {
				t.Fatalf("we give %q and Docker %q, %v", ours, theirs, err)
			}
		}
		escaped := &tree.Node{Kind: tree.String, Text: text}
		Escape(escaped)
		if back, err := interpolate("", escaped.Text, nil); err != nil || back != text {
			t.Fatalf("escaped, it comes back as %q, %v", back, err)
		}
	})
}
