package install

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	binaryPath       = "/stackop"
	certificatesPath = "/etc/ssl/certs/ca-certificates.crt"
)

// hostCertificates returns this machine's trusted roots, or nothing if they are not in a file.
func hostCertificates() []byte {
	for _, path := range []string{
		os.Getenv("SSL_CERT_FILE"),
		certificatesPath,                   // Debian, Alpine, Arch
		"/etc/pki/tls/certs/ca-bundle.crt", // Red Hat
		"/etc/ssl/ca-bundle.pem",           // SUSE
		"/etc/ssl/cert.pem",                // macOS
	} {
		if data, err := os.ReadFile(path); err == nil && len(data) > 0 {
			return data
		}
	}
	return nil
}

// buildImage gives the same image for the same input: it records no time and no owner.
func buildImage(b binary, certificates []byte) (v1.Image, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range []struct {
		path string
		mode int64
		data []byte
	}{{certificatesPath, 0o444, certificates}, {binaryPath, 0o555, b.data}} {
		if len(file.data) == 0 {
			continue
		}
		header := &tar.Header{
			Name: file.path[1:], Mode: file.mode, Size: int64(len(file.data)), ModTime: time.Unix(0, 0),
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: b.arch,
		Created: v1.Time{Time: time.Unix(0, 0).UTC()},
		RootFS:  v1.RootFS{Type: "layers"},
		Config:  v1.Config{Entrypoint: []string{binaryPath}, Cmd: []string{"controller"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func buildIndex(binaries []binary, certificates []byte) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, "application/vnd.docker.distribution.manifest.list.v2+json")
	for _, b := range binaries {
		image, err := buildImage(b, certificates)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: b.arch}},
		})
	}
	return index, nil
}
