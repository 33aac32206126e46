// Package stacks_test holds stackop against the stock CLI, on public stack
// files. They are other people's, so they are read from beside the checkout,
// and left out where they are absent.
package stacks_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/stackfile/bundle"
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

// samples returns our own stack, which uses every field, and then the public ones if they are there.
func samples(t *testing.T) []sample {
	t.Helper()
	all := []sample{readSample(t, "testdata/every-field", true)}
	if _, err := os.Stat(corpus); errors.Is(err, fs.ErrNotExist) {
		t.Logf("no public stacks at %s", corpus)
		return all
	}
	for _, row := range lines(t, filepath.Join(corpus, "RESULTS.tsv"))[1:] {
		columns := strings.Split(row, "\t")
		all = append(all, readSample(t, filepath.Join(corpus, columns[0]), columns[1] == "ok"))
	}
	return all
}

func readSample(t *testing.T, dir string, accepted bool) sample {
	t.Helper()
	dir, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	return sample{
		name:     filepath.Base(dir),
		dir:      dir,
		accepted: accepted,
		environ:  lines(t, filepath.Join(dir, "vars.env")),
		external: lines(t, filepath.Join(dir, "external.txt")),
	}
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
		FS:      hostfs.FS{},
		Files:   []string{s.file()},
		Stack:   s.name,
		Environ: append(os.Environ(), s.environ...),
		Salt:    func() ([]byte, error) { return []byte("the tests' own salt"), nil },
	}
}
