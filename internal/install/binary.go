package install

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"slices"
)

// binary is a static Linux build of stackop.
type binary struct {
	arch string
	data []byte
}

var architectures = map[elf.Machine]string{
	elf.EM_X86_64:  "amd64",
	elf.EM_AARCH64: "arm64",
	elf.EM_ARM:     "arm",
	elf.EM_386:     "386",
	elf.EM_PPC64:   "ppc64le",
	elf.EM_RISCV:   "riscv64",
	elf.EM_S390:    "s390x",
}

// readBinaries reads the running program if paths is empty. The first that it returns is for arch.
func readBinaries(paths []string, arch string) ([]binary, error) {
	if len(paths) == 0 {
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("cannot find the running program: %w", err)
		}
		paths = []string{self}
	}
	advice := fmt.Sprintf("the controllers need a static binary for linux/%[1]s: "+
		"pass --binary stackop-linux-%[1]s (`make dist` builds it), or --image", arch)

	byArch := func(arch string) func(binary) bool { return func(b binary) bool { return b.arch == arch } }
	var binaries []binary
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		found, problem := inspect(data)
		if problem != "" {
			return nil, fmt.Errorf("%s %s, and %s", path, problem, advice)
		}
		if slices.ContainsFunc(binaries, byArch(found)) {
			return nil, fmt.Errorf("%s is a second binary for linux/%s", path, found)
		}
		binaries = append(binaries, binary{found, data})
	}
	native := slices.IndexFunc(binaries, byArch(arch))
	if native < 0 {
		return nil, fmt.Errorf("%s is for linux/%s, and %s", paths[0], binaries[0].arch, advice)
	}
	binaries[0], binaries[native] = binaries[native], binaries[0]
	return binaries, nil
}

func inspect(data []byte) (arch, problem string) {
	file, err := elf.NewFile(bytes.NewReader(data))
	switch {
	case err != nil || (file.OSABI != elf.ELFOSABI_NONE && file.OSABI != elf.ELFOSABI_LINUX):
		return "", "is not a Linux program"
	case slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return "", "is dynamically linked (it was built without CGO_ENABLED=0)"
	case architectures[file.Machine] == "":
		return "", "is for " + file.Machine.String()
	}
	return architectures[file.Machine], ""
}
