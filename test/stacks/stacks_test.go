// Package stacks_test holds stackop against the stock CLI, on public stack
// files. They are other people's, so they are read from beside the checkout,
// and the tests skip where they are absent.
package stacks_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/bundle"
)

const corpus = "../../../shared/stacks"

// sample is one public stack, with all that it takes to deploy it.
type sample struct {
	name, dir string
	// accepted says whether `docker stack deploy` takes it.
	accepted bool
	environ  []string
	// external lists what must exist first, each as "KIND NAME".
	external []string
}

func samples(t *testing.T) []sample {
	t.Helper()
	root, err := filepath.Abs(corpus)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("no public stacks at %s", root)
	}
	var all []sample
	for _, row := range lines(t, filepath.Join(root, "RESULTS.tsv"))[1:] {
		columns := strings.Split(row, "\t")
		dir := filepath.Join(root, columns[0])
		all = append(all, sample{
			name:     columns[0],
			dir:      dir,
			accepted: columns[1] == "ok",
			environ:  lines(t, filepath.Join(dir, "vars.env")),
			external: lines(t, filepath.Join(dir, "external.txt")),
		})
	}
	return all
}

func lines(t *testing.T, path string) []string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

func (s sample) file() string {
	return filepath.Join(s.dir, "stack.yml")
}

func (s sample) options() bundle.Options {
	return bundle.Options{
		Files:   []string{s.file()},
		Stack:   s.name,
		Environ: append(os.Environ(), s.environ...),
		Salt:    func() ([]byte, error) { return []byte("the tests' own salt"), nil },
	}
}
