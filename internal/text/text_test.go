package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestLineIsSafeToPrint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))+"\x1b[2J\u202e\n", rapid.IntRange(1, 200).Draw(t, "times"))
		line := Line("web: " + text + " run retry")
		if len(line) > maxMessage || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || strings.Contains(line, "\u202e") {
			t.Fatalf("got %q", line)
		}
		if !strings.HasPrefix(line, "web:") || !strings.HasSuffix(line, "run retry") || Line(line) != line {
			t.Fatalf("the ends are lost, or it is not settled: %q", line)
		}
	})
}
