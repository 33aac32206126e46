package lab

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Probe returns the reference under which PushProbe puts a tag.
func Probe(tag string) string {
	return Registry + "/probe:" + tag
}

// PushProbe pushes the probe workload under each tag, which is also the version that it serves.
func (l *Lab) PushProbe(t testing.TB, tags ...string) {
	t.Helper()
	for _, tag := range tags {
		l.PushProbeAs(t, Probe(tag), tag)
	}
}

// PushProbeAs pushes the probe under any reference, and returns its digest.
// The digest follows from version and env alone, so this also moves or copies a tag.
func (l *Lab) PushProbeAs(t testing.TB, reference, version string, env ...string) string {
	t.Helper()
	return l.push(t, reference, probeImage(t, version, env))
}

// PushFiles pushes an image made of the host's files, given by their paths in the image.
func (l *Lab) PushFiles(t testing.TB, reference string, files map[string]string, entrypoint ...string) string {
	t.Helper()
	layer, err := layerOf(files)
	if err != nil {
		t.Fatal(err)
	}
	return l.push(t, reference, imageOf(t, layer, v1.Config{Entrypoint: entrypoint}))
}

// push goes straight to the registry, so that no node has the image until it pulls.
func (l *Lab) push(t testing.TB, reference string, image v1.Image, options ...remote.Option) string {
	t.Helper()
	tag, err := name.NewTag(reference, name.Insecure)
	if err != nil {
		t.Fatal(err)
	}
	pushing.Lock()
	defer pushing.Unlock()
	options = append(options, remote.WithTransport(l.HTTP().Transport))
	if err := remote.Write(tag, image, options...); err != nil {
		t.Fatalf("push %s: %v", reference, err)
	}
	digest, err := image.Digest()
	if err != nil {
		t.Fatal(err)
	}
	return digest.String()
}

// Collect removes an image from the lab's registry and from every node, as their garbage collectors would.
func (l *Lab) Collect(t testing.TB, reference, digest string) {
	t.Helper()
	tag, err := name.NewTag(reference, name.Insecure)
	if err == nil {
		err = os.RemoveAll(filepath.Join(l.dir, "registry/docker/registry/v2/repositories", tag.RepositoryStr()))
	}
	if err != nil {
		t.Fatal(err)
	}
	image := tag.Context().Digest(digest).String()
	for _, node := range l.Nodes {
		Eventually(t, node.Name+" has dropped "+image, func() error {
			for container := range strings.FieldsSeq(node.Docker("ps", "-aq", "-f", "ancestor="+image).Stdout) {
				node.Docker("rm", container)
			}
			node.Docker("rmi", image)
			if node.Docker("image", "inspect", image).Err() == nil {
				return errors.New("it still has it")
			}
			return nil
		})
	}
}

// pushing keeps two uploads of one blob apart, which the registry's file storage does not.
var pushing sync.Mutex

func probeImage(t testing.TB, version string, env []string) v1.Image {
	t.Helper()
	layer, err := probeLayer()
	if err != nil {
		t.Fatal(err)
	}
	return imageOf(t, layer, v1.Config{Entrypoint: []string{"/probe"}, Env: append([]string{"VERSION=" + version}, env...)})
}

var probeLayer = sync.OnceValues(func() (v1.Layer, error) {
	if built := os.Getenv("STACKOP_PROBE"); built != "" {
		return layerOf(map[string]string{"/probe": built})
	}
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "probe")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./hack/probe")
	build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the probe: %w\n%s", err, output)
	}
	return layerOf(map[string]string{"/probe": binary})
})

func layerOf(files map[string]string) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		data, err := os.ReadFile(files[path])
		if err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}

func imageOf(t testing.TB, layer v1.Layer, config v1.Config) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		t.Fatal(err)
	}
	return image
}
