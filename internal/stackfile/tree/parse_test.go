package tree

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func mustParse(t *testing.T, text string) *Node {
	t.Helper()
	root, err := Parse("f.yml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"a: no":                            "map[a:no]",
		"a: [1, 0x10, 1.5, true, ~, '1']":  "map[a:[1 16 1.5 true <nil> 1]]",
		"1: x\ntrue: y":                    "map[1:x true:y]",
		"a: &a {k: 1}\nb: {<<: *a, k: 2}":  "map[a:map[k:1] b:map[k:2]]",
		"b: {<<: [{k: 1}, {k: 2, j: 2}]}":  "map[b:map[j:2 k:1]]",
		"b: {<<: {k: 1}, <<: {k: 2}}":      "map[b:map[k:2]]",
		"---\n---\na: 1\n---\n# The end.":  "map[a:1]",
		"\t{\"a\": \"\\/\\ud83d\\ude80\"}": "map[a:/🚀]",
	} {
		if got := fmt.Sprint(mustParse(t, text).Value()); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func aliasExplosion() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestAFaultGetsItsLineAndFix(t *testing.T) {
	for _, tc := range []struct {
		name, text string
		line       int
		fix        string
	}{
		{"empty", "# Nothing.\n", 1, "the file is empty"},
		{"a list", "- a", 1, "write a mapping"},
		{"two documents", "a: 1\n---\nb: 2", 2, "a file of its own"},
		{"repeated key", "a: 1\nb: 2\na: 3", 3, "also given on line 1"},
		{"cut short in a quote", "a: 1\nb: 2\nc: \"hunter2", 3, "cut short"},
		{"cut short in a list", "a: 1\nb: 2\nc: [1, 2", 3, "cut short"},
		{"cut short in a key", "a: 1\nb: 2\nimag", 3, "cut short"},
		{"tab", "a:\n  b: 1\n\tc: 2", 3, "indent with spaces"},
		{"too little indentation", "x: 1\na:\n  b:\n    c: 1\n    d: 1\n    e: 1\n   f: 2\ng: 1", 7, "indentation"},
		{"too much indentation", "a:\n  b: 1\n    c: 2", 3, "indentation"},
		{"a key among items", "a:\n  - b\n  - c\n  d: 2\ne: 1", 4, "indentation"},
		{"text after a quote", "a:\n  x: 1\n  y: 1\n  b: \"hunter2\" more\nc: 1", 4, "quotes"},
		{"JSON without a comma", "{\n\"a\": {\n\"b\": 1,\n\"c\": \"x\"\n\"d\": 3\n}}", 4, "comma"},
		{"no-break space", "a: 1\nb:\u00a0x\nc: 1", 2, "no-break space"},
		{"Markdown", "```yaml\na: 1\n```", 1, "Markdown fence"},
		{"colon in a value", "a: 1\nb: c: hunter2", 2, "quote a value"},
		{"backslash", "a: 1\nb: \"C:\\Users\"", 2, "single quotes"},
		{"star", "a: 1\nb: *hunter2", 2, "quote a value that starts with *"},
		{"template", "a: 1\nb: {{.Node.ID}}", 2, "put quotes"},
		{"merge of text", "a: 1\n<<: b", 2, "give it a mapping"},
		{"wrong tag", "a: 1\nb: !!int hunter2", 2, "remove the tag"},
		{"control character", "a: 1\nb: \x01", 2, "remove it"},
		{"Latin-1", "a: 1\nb: \xe9", 2, "save the file as UTF-8"},
		{"alias explosion", aliasExplosion(), 6, "more than 500000 values"},
		{"alias of itself", "a: 1\nb: &b [*b]", 2, "levels of nesting"},
		{"deep", "a: " + strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1), 1, "more than 64 levels"},
		{"repeated text", "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 16) + "]", 2, "repeat less"},
		{"dense", "a: [" + strings.Repeat("1,", MaxValues+1) + "]", 1, "lines and values"},
		{"large", "a: " + strings.Repeat("x", MaxBytes), 1, "more than 4194304 bytes"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Parse("f.yml", []byte(tc.text))
			got := fmt.Sprint(err)
			if !strings.HasPrefix(got, fmt.Sprintf("f.yml: line %d: ", tc.line)) || !strings.Contains(got, tc.fix) || strings.Contains(got, "hunter2") {
				t.Errorf("error = %s\nwant line %d and %q, and no password", got, tc.line, tc.fix)
			}
		})
	}
}

func TestAnEmbeddedFileKeepsTheOuterLines(t *testing.T) {
	root := mustParse(t, "block: |\n  a: 1\n  b: [x]\nquoted: \"a: 1\\nb: [x]\"")
	for key, line := range map[string]int{"block": 3, "quoted": 4} {
		inner, err := ParseEmbedded(root.Get(key))
		if err != nil {
			t.Fatal(err)
		}
		got := inner.Nearest("b", "0").Errorf("cause").Error()
		if want := fmt.Sprintf("f.yml: line %d: b[0]: cause", line); got != want {
			t.Errorf("error = %q, want %q", got, want)
		}
	}
}

func TestAMessageIsOneShortLine(t *testing.T) {
	root := mustParse(t, `"\e[2J\n`+strings.Repeat("é", 400)+`": 1`)
	got := root.Children()[0].Errorf("%s; the fix", strings.Repeat("x", 5000)).Error()
	if len(got) > 900 || strings.ContainsAny(got, "\x1b\n") || !strings.HasSuffix(got, "; the fix") {
		t.Errorf("error = %q", got)
	}
}

func TestAMessageCannotChangeTheDirectionOfText(t *testing.T) {
	root, err := Parse("a\u2066.yml", []byte(`"b\u202ec": 1`))
	if err != nil {
		t.Fatal(err)
	}
	got := root.Children()[0].Errorf("%s", "d\u200fe").Error()
	if want := "a .yml: line 1: b c: d e"; got != want {
		t.Errorf("error = %q, want %q", got, want)
	}
}

func TestWarningsAreNotRepeatedAndAreBounded(t *testing.T) {
	root := mustParse(t, "a: &a {k: 1}\nb: *a")
	var warnings Warnings
	warnings.Add(root.Get("a", "k"), "once")
	warnings.Add(root.Get("b", "k"), "once")
	for i := range MaxWarnings + 1 {
		warnings.Add(root, "number %d", i)
	}
	if list := warnings.List(); len(list) != MaxWarnings+1 || list[MaxWarnings] != "and 2 more warnings" {
		t.Errorf("%d warnings, ending in %q", len(list), list[len(list)-1])
	}
}

func TestAnyTextSurvivesEncoding(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", " ", "\t", "\r", "#", ":", "-", "'", `"`, `\`, "a", "1", "no", "~", "<<", "---", "é", "\u0085", "\uFEFF", "\x00", "=", ","})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		root := &Node{Kind: Mapping}
		root.Set(text.Draw(t, "key"), root.NewText(text.Draw(t, "value")))
		root.Ensure("list").SetList([]*Node{root.NewText(text.Draw(t, "item"))})
		checkRoundTrip(t, root)
	})
}

func checkRoundTrip(t interface{ Fatalf(string, ...any) }, root *Node) {
	data, err := Encode(root)
	if err != nil {
		t.Fatalf("encode: %v", err)
	}
	again, err := Parse("", data)
	if err != nil {
		t.Fatalf("%v\n%s", err, data)
	}
	if diff := cmp.Diff(fmt.Sprintf("%q", root.Value()), fmt.Sprintf("%q", again.Value())); diff != "" {
		t.Fatalf("%s\n%s", diff, data)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &a {k: [1, x]}\nb: {<<: *a}\nc: |\n  text\n", `{"a": "\/"}`, "\xff\xfea\x00:\x00", "a: *b"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := Parse("", data)
		if err == nil && !strings.Contains(string(Transcode(data)), "!") { // tags are not written back
			checkRoundTrip(t, root)
		}
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("the error has no line: %v", err)
		}
	})
}
