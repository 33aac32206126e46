package apicompat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// sample is a released package. It has ' for the backquotes of its tags.
const sample = `package api

const Label = "stackop.kind"

func Validate(s Stack) error { return nil }

type Stack struct {
	Name   string            'json:"name"'
	Steps  []Step            'json:"steps,omitempty"'
	Marks  map[string]*marks 'json:"marks"'
	Parent *Stack            'json:"parent"'
}

func (s Stack) Ready() bool { return true }

type Step struct {
	Weight int 'json:"weight"'
}

type marks struct {
	Trial int 'json:"trial"'
}
`

func TestBreaks(t *testing.T) {
	for _, tc := range []struct {
		name string
		// The current package is sample with from replaced by to.
		from, to string
		want     []string
	}{
		{name: "a new name", from: "const Label", to: "const Other = 1\nconst Label"},
		{name: "a new method", from: "type Step ", to: "func (Step) Last() bool { return true }\ntype Step "},
		{name: "a new field", from: "Weight int", to: "Pause bool 'json:\"pause\"'\nWeight int"},
		{name: "a new list in a comparable struct", from: "Weight int", to: "Checks []string\nWeight int"},
		{name: "a new tag beside the JSON one", from: `json:"name"`, to: `json:"name" yaml:"name"`},
		{name: "a rename that leaves an alias", from: "type Step ", to: "type Step = Stage\ntype Stage "},

		{"a constant is removed", "const Label", "const label", []string{"api.Label: removed"}},
		{"a function is removed", "func Validate", "func validate", []string{"api.Validate: removed"}},
		{"a method is removed", "Ready()", "ready()", []string{"api.Stack.Ready: removed"}},
		{"a field is removed", `Weight int 'json:"weight"'`, "", []string{"api.Step.Weight: removed"}},
		{
			"a constant changes its value", "stackop.kind", "stackop.type",
			[]string{`api.Label: value changed from "stackop.kind" to "stackop.type"`},
		},
		{
			"a field becomes a list", "Weight int", "Weight []int",
			[]string{"api.Step.Weight: changed from int to []int"},
		},
		{
			"a JSON key is renamed", `json:"weight"`, `json:"share"`,
			[]string{`api.Step.Weight: JSON tag changed from "weight" to "share"`},
		},
		{
			"a JSON tag is removed", `'json:"name"'`, "",
			[]string{`api.Stack.Name: JSON tag changed from "name" to ""`},
		},
		{
			"a JSON key becomes required", "steps,omitempty", "steps",
			[]string{`api.Stack.Steps: JSON tag changed from "steps,omitempty" to "steps"`},
		},
		{
			"a JSON key of an unexported type is dropped", `json:"trial"`, `json:"-"`,
			[]string{`api.marks.Trial: JSON tag changed from "trial" to "-"`},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if n := strings.Count(sample, tc.from); n != 1 {
				t.Fatalf("the sample has %q %d times, want once", tc.from, n)
			}
			released := typeCheck(t, "api", sample)
			current := typeCheck(t, "api", strings.Replace(sample, tc.from, tc.to, 1))
			if diff := cmp.Diff(tc.want, Breaks([]*types.Package{released}, []*types.Package{current})); diff != "" {
				t.Errorf("the breaks (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAPackageMayBeAddedButNotRemoved(t *testing.T) {
	one := []*types.Package{typeCheck(t, "api", sample)}
	two := []*types.Package{typeCheck(t, "api/source", sample), typeCheck(t, "api", sample)}
	if breaks := Breaks(one, two); len(breaks) > 0 {
		t.Errorf("a new package gives the breaks %q", breaks)
	}
	if diff := cmp.Diff([]string{"api/source: removed"}, Breaks(two, one)); diff != "" {
		t.Errorf("the breaks (-want +got):\n%s", diff)
	}
}

func typeCheck(t *testing.T, path, source string) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "api.go", strings.ReplaceAll(source, "'", "`"), 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check(path, files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}
