package install

import (
	"bytes"
	"debug/elf"
	encoding "encoding/binary"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

func file(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "stackop")
	must(0, os.WriteFile(path, data, 0o600))
	return path
}

// program is the headers of an ELF file with one segment.
func program(machine elf.Machine, abi elf.OSABI, segment elf.ProgType) []byte {
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT), byte(abi)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	return must(encoding.Append(must(encoding.Append(nil, encoding.LittleEndian, header)), encoding.LittleEndian, elf.Prog64{Type: uint32(segment)}))
}

var (
	amd64 = program(elf.EM_X86_64, elf.ELFOSABI_NONE, elf.PT_LOAD)
	arm64 = program(elf.EM_AARCH64, elf.ELFOSABI_NONE, elf.PT_LOAD)
)

func TestReadBinariesSaysWhichItNeeds(t *testing.T) {
	for want, data := range map[string][]byte{
		"is not a Linux program": []byte("\xcf\xfa\xed\xfe a program for macOS"),
		"not a Linux":            program(elf.EM_AARCH64, elf.ELFOSABI_FREEBSD, elf.PT_LOAD),
		"dynamically linked":     program(elf.EM_AARCH64, elf.ELFOSABI_NONE, elf.PT_INTERP),
		"is for EM_MIPS":         program(elf.EM_MIPS, elf.ELFOSABI_NONE, elf.PT_LOAD),
		"is for linux/amd64":     amd64,
	} {
		_, err := readBinaries([]string{file(t, data)}, "arm64")
		wantError(t, err, want, "--binary stackop-linux-arm64")
	}
	_, err := readBinaries([]string{file(t, arm64), file(t, arm64)}, "arm64")
	wantError(t, err, "second binary")
}

func TestImageFollowsFromItsInputAlone(t *testing.T) {
	digest := func(data []byte, certificates string) v1.Hash {
		return must(must(buildImage(binary{"amd64", data}, []byte(certificates))).Digest())
	}
	first, again := digest(amd64, "roots"), digest(amd64, "roots")
	if first != again || first == digest(arm64, "roots") || first == digest(amd64, "") {
		t.Error("the digest must change with the binary and the certificates, and with nothing else")
	}
}

func TestPushGivesEachArchitectureItsBinary(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference := fmt.Sprint(server.Listener.Addr(), "/stackop:1")
	binaries := must(readBinaries([]string{file(t, amd64), file(t, arm64)}, "arm64"))
	if binaries[0].arch != "arm64" {
		t.Errorf("the first binary is for %s, and not for the engine's architecture", binaries[0].arch)
	}

	must(0, new(installer).pushIndex(t.Context(), imageSource{reference: reference}, binaries, nil))

	for arch, want := range map[string][]byte{"amd64": amd64, "arm64": arm64} {
		image := must(remote.Image(must(name.ParseReference(reference)), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		if config := must(image.ConfigFile()); config.Architecture != arch || !bytes.Contains(must(io.ReadAll(mutate.Extract(image))), want) {
			t.Errorf("the image for %s says %s, or lacks its binary", arch, config.Architecture)
		}
	}
}
