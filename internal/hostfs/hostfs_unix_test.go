//go:build unix

package hostfs_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/stackfile/bundle"
)

func TestAStackReadsAnyPathOfTheMachine(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) error {
		return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
	}
	if err := errors.Join(
		os.Mkdir(filepath.Join(dir, "app"), 0o700),
		write("parent.env", "PARENT=1"),
		write("absolute.env", "ABSOLUTE=1"),
		write("linked.env", "LINKED=1"),
		os.Symlink(filepath.Join(dir, "linked.env"), filepath.Join(dir, "app/link")),
		syscall.Mkfifo(filepath.Join(dir, "app/pipe"), 0o600),
		write("app/compose.yml", `services: {web: {image: app, env_file: [
			../parent.env, "${DIR}/absolute.env", link, {path: pipe, required: false}]}}`),
	); err != nil {
		t.Fatal(err)
	}
	written := make(chan error, 1)
	go func() { written <- write("app/pipe", "PIPED=1") }()

	t.Chdir(filepath.Join(dir, "app"))
	loaded, err := bundle.Load(bundle.Options{
		FS: hostfs.FS{}, Files: []string{"compose.yml"}, Stack: "shop", Environ: []string{"DIR=" + dir},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := loaded.Stack.Services[0].Spec.TaskTemplate.ContainerSpec.Env
	if want := []string{"ABSOLUTE=1", "LINKED=1", "PARENT=1", "PIPED=1"}; !slices.Equal(got, want) {
		t.Fatalf("the environment is %q, want %q", got, want)
	}
	if err := <-written; err != nil {
		t.Errorf("the pipe's writer: %v", err)
	}
}
