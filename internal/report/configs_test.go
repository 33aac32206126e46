package report

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/test/model"
)

func TestAConfigsChangedLines(t *testing.T) {
	for name, c := range map[string]struct{ before, after, lines, note string }{
		"one line of many": {"a\nb\nc\nd\ne\nf\ng\n", "a\nb\nc\nD\ne\nf\ng\n", "@@ -2,5 +2,5 @@| b| c|-d|+D| e| f", ""},
		"Windows lines":    {"a\r\nb\r\n", "a\r\nc\r\n", "@@ -1,2 +1,2 @@| a|-b|+c", ""},
		"the last newline": {"a\n", "a", `@@ -1 +1 @@|-a|+a|\ No newline at end of file`, ""},
		"only the endings": {"a\n", "a\r\n", "", "only its line endings differ"},
		"only the name":    {"a\n", "a\n", "", "its content is the same"},
		"not text":         {"\x00\x01", "\xff\xfe\xfd", "", "it is not text, and goes from 2 to 3 bytes"},
		"too many lines":   {"a\n", strings.Repeat("b\n", 300), "@@ -1 +1,300 @@|-a" + strings.Repeat("|+b", 198), "and 102 more lines"},
	} {
		s := model.New(model.Options{})
		config := func(name, data string) swarm.ConfigSpec {
			return swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name}, Data: []byte(data)}
		}
		if _, err := s.CreateConfig(t.Context(), config("old", c.before)); err != nil {
			t.Fatal(err)
		}
		reader := configReader{engine: s, snap: &snapshot.Stack{}, proposed: []swarm.ConfigSpec{config("new", c.after)}}
		if lines, note := reader.compare(t.Context(), "old", "new"); strings.Join(lines, "|") != c.lines || note != c.note {
			t.Errorf("%s: got %q and the note %q", name, lines, note)
		}
		if _, note := reader.compare(t.Context(), "gone", "new"); !strings.Contains(note, "gone cannot be read") {
			t.Errorf("for a config that has gone, the note is %q", note)
		}
	}
}
