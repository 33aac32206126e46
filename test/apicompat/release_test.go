package apicompat

import (
	"go/types"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/stackop/stackop/test/release"
)

func TestNothingHasLeftTheAPI(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the repository's history")
	}
	for _, message := range Breaks(loadAPI(t, release.Source(t)), loadAPI(t, "../..")) {
		t.Errorf("incompatible with the release %.7s: %s", release.Commit, message)
	}
}

// loadAPI type-checks the packages under api/ of the module in dir.
func loadAPI(t *testing.T, dir string) []*types.Package {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, "./api/...")
	if err != nil {
		t.Fatal(err)
	}
	if len(loaded) == 0 {
		t.Fatalf("%s has no package under api/", dir)
	}
	var api []*types.Package
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			t.Fatalf("load %s in %s: %v", p.PkgPath, dir, p.Errors)
		}
		api = append(api, p.Types)
	}
	return api
}
