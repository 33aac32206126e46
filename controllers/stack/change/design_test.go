package change

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

var statusField = regexp.MustCompile(`^\*?m\.Status\.(\w+)`)

func TestEachFieldOfTheStatusIsAssignedInOneFile(t *testing.T) {
	owners := map[string][]string{}
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			var targets []ast.Expr
			switch statement := node.(type) {
			case *ast.AssignStmt:
				targets = statement.Lhs
			case *ast.IncDecStmt:
				targets = []ast.Expr{statement.X}
			}
			for _, target := range targets {
				if match := statusField.FindStringSubmatch(types.ExprString(target)); match != nil {
					owners[match[1]] = slices.Compact(append(owners[match[1]], name))
				}
			}
		}
	}
	for field := range reflect.TypeFor[v1alpha1.ServiceStatus]().Fields() {
		if len(owners[field.Name]) != 1 {
			t.Errorf("%s is assigned in %q", field.Name, owners[field.Name])
		}
	}
}

func TestArchitectureHasEveryTransition(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	list := func(states []State) string {
		if states == nil {
			return "any"
		}
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(states), "[]"), " ", ", ")
	}
	for _, transition := range Transitions {
		row := fmt.Sprintf("| `%s` | %s | %s |", transition.Event, list(transition.From), list(transition.To))
		if !strings.Contains(string(page), row) {
			t.Errorf("docs/architecture.md lacks the row %s", row)
		}
	}
}
