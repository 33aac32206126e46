package lab

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Version is a release of Docker Engine.
type Version string

// The ends of the range that stackop supports.
const (
	Oldest Version = "20.10"
	Newest Version = "28.5"
)

// Root is the repository's top directory.
var Root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "hack", "swarmlab")); err == nil {
			return dir
		}
	}
	panic("lab: not inside the repository")
})

func swarmlab() string {
	return filepath.Join(Root(), "hack", "swarmlab")
}

// cacheDir is where hack/setup installs.
func cacheDir() string {
	base := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return cmp.Or(os.Getenv("STACKOP_CACHE"), filepath.Join(base, "stackop"))
}

// CannotRun ends a test for which the machine lacks something. It skips
// loudly, but fails under CI, where a skip would pass unseen.
func CannotRun(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run: %s", reason)
	}
	fmt.Fprintf(os.Stderr, "*** %s DID NOT RUN: %s ***\n", t.Name(), reason)
	t.Skip(reason)
}

// Program returns the path of a program that hack/setup installs, such as traefik.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(locate(name))
	if err != nil {
		CannotRun(t, "%s is not installed; run `sudo hack/setup`", name)
	}
	return path
}

func locate(name string) string {
	if path, err := exec.LookPath(filepath.Join(cacheDir(), "bin", name)); err == nil {
		return path
	}
	return name
}

// engineDir checks that a lab can run, and returns where its dockerd is: nothing for the one on PATH.
func engineDir(t testing.TB, version Version) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a real engine")
	}
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		CannotRun(t, "real engines need root on Linux")
	}
	for _, name := range []string{"docker", "containerd", "docker-registry", "ip", "iptables", "nsenter"} {
		Program(t, name)
	}

	version = cmp.Or(version, Version(os.Getenv("STACKOP_ENGINE")), Newest)
	if dir := os.Getenv("SWARMLAB_ENGINE"); dir != "" && version == Newest {
		return dir
	}
	dir := filepath.Join(cacheDir(), "engine-"+string(version))
	if _, err := os.Stat(filepath.Join(dir, "dockerd")); err == nil {
		return dir
	}
	if !strings.Contains(systemEngine(), "version "+string(version)) {
		CannotRun(t, "Engine %s is not installed; run `sudo hack/setup`", version)
	}
	return ""
}

var systemEngine = sync.OnceValue(func() string {
	output, _ := exec.Command("dockerd", "--version").Output()
	return string(output)
})

// Binary returns the path of a static stackop, which stays the same for the life of the lab.
func (l *Lab) Binary(t testing.TB) string {
	t.Helper()
	path, err := l.snapshot()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// snapshotBinary builds bin/stackop and copies it, so that a later build cannot change it under a test.
func snapshotBinary(dir string) (string, error) {
	if path := os.Getenv("STACKOP_BIN"); path != "" {
		return filepath.Abs(path)
	}
	path := filepath.Join(dir, "stackop")
	build := exec.Command("flock", "Makefile", "sh", "-c", `make -s build && install bin/stackop "$0"`, path)
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build stackop: %w\n%s", err, output)
	}
	return path, nil
}

// TraefikMounts is the variable TRAEFIK of a template: a list of volumes. It binds the program and
// its loader into a container, which is quicker than an image of its size.
func TraefikMounts(t testing.TB) string {
	t.Helper()
	path := Program(t, "traefik")
	program, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	mounts := fmt.Sprintf(`TRAEFIK="%s:/traefik:ro"`, path)
	if section := program.Section(".interp"); section != nil {
		loader, err := section.Data()
		if err != nil {
			t.Fatal(err)
		}
		mounts += fmt.Sprintf(`, "%s:%[1]s:ro"`, strings.TrimRight(string(loader), "\x00"))
	}
	return mounts
}
