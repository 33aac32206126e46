// Package compose_test holds stackop against the real `docker compose config`, on generated files. Its output has
// nothing left to resolve, so that output and the files themselves must give stackop the same services.
package compose_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

var seed = flag.Uint64("seed", 1, "decides the generated cases")

// environ is the whole environment of both programs.
var environ = []string{"SET=shell", "EMPTY=", "ODD=a $b ${c} 'd' #e"}

const (
	// batchSize is how many samples one run of Docker Compose reads.
	batchSize = 100
	// maxRefusals is how many of the samples that we refuse are put to Docker Compose, as each takes a run.
	maxRefusals = 30

	topLevel = `networks: {n: {}, m: {}}
volumes: {data: {}}
configs: {c: {external: true}, d: {external: true}}
secrets: {s: {external: true}, t: {external: true}}
`
)

// sample is one generated case. Its services, variables, ports and files have its own number in them, so that many
// samples can be read as one stack.
type sample struct {
	// include, services and later are lines of YAML: the items of compose.yml's include, the entries of its
	// services, and those of the file that is merged over it.
	include, services, later []string
	envFiles                 []string
	files                    map[string]string
}

func join(samples []sample) sample {
	all := sample{files: map[string]string{}}
	for _, s := range samples {
		all.include = append(all.include, s.include...)
		all.services = append(all.services, s.services...)
		all.later = append(all.later, s.later...)
		all.envFiles = append(all.envFiles, s.envFiles...)
		maps.Copy(all.files, s.files)
	}
	return all
}

// allFiles adds compose.yml and later.yml to the sample's files.
func (s sample) allFiles() map[string]string {
	files := map[string]string{
		"compose.yml": "include: " + list(s.include...) + "\n" + services(append(s.services, "db: {image: db}")...) + topLevel,
		"later.yml":   services(s.later...),
	}
	maps.Copy(files, s.files)
	return files
}

func (s sample) String() string {
	var text strings.Builder
	files := s.allFiles()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "--- %s\n%s\n", name, files[name])
	}
	return text.String()
}

// write makes a new directory with the sample's files the working one.
func (s sample) write(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range s.allFiles() {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func (s sample) load() (*bundle.Bundle, error) {
	return bundle.Load(bundle.Options{
		FS: hostfs.FS{}, Files: []string{"compose.yml", "later.yml"}, Stack: "shop", Environ: environ, EnvFiles: s.envFiles,
	})
}

func (s sample) dockerComposeConfig(program string) ([]byte, error) {
	args := []string{"-p", "shop", "-f", "compose.yml", "-f", "later.yml"}
	for _, file := range s.envFiles {
		args = append(args, "--env-file", file)
	}
	command := exec.Command(program, append(args, "config")...)
	// config calls no engine. These keep it from the machine's own engine and settings in any case.
	command.Env = append(slices.Clone(environ), "DOCKER_HOST=unix://none.sock", "DOCKER_CONFIG=none")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &stderr)
	}
	return output, nil
}

// differences says how our reading of a sample differs from Docker Compose's, if it does.
func (s sample) differences(t *testing.T, program string) string {
	t.Helper()
	s.write(t)
	ours, err := s.load()
	if err != nil {
		return fmt.Sprint("we refuse it: ", err)
	}
	output, err := s.dockerComposeConfig(program)
	if err != nil {
		return fmt.Sprint("only Docker Compose refuses it: ", err)
	}
	theirs, err := bundle.Load(bundle.Options{
		FS: hostfs.FS{}, Files: []string{"-"}, Stdin: bytes.NewReader(output), Stack: "shop",
	})
	if err != nil {
		return fmt.Sprintf("we refuse Docker Compose's output: %v\n%s", err, output)
	}
	return diffStacks(theirs.Stack, ours.Stack)
}

// diffStacks compares services by their meaning, and all else exactly.
func diffStacks(theirs, ours *spec.Stack) string {
	diff := cmp.Diff(theirs, ours, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(spec.Stack{}, "Warnings"),
		cmpopts.IgnoreFields(spec.Service{}, "Spec"))
	if diff != "" {
		return diff
	}
	for i, service := range theirs.Services {
		slices.Sort(ours.Services[i].Spec.TaskTemplate.ContainerSpec.Hosts) // Docker Compose prints them sorted
		slices.Sort(service.Spec.TaskTemplate.ContainerSpec.Hosts)
		for _, difference := range spec.Compare(service.Spec, ours.Services[i].Spec) {
			diff += fmt.Sprintf("%s: %+v\n", service.Name, difference)
		}
	}
	return diff
}

// compare generates samples, and checks that we refuse only what Docker Compose refuses, and read the rest as it
// does. A sample is left out if one of our warnings has one of the excuses in it.
func compare(t *testing.T, count int, generate func(*generator) sample, excuses ...string) {
	if testing.Short() {
		t.Skip("needs Docker Compose")
	}
	program := lab.Program(t, "docker-compose")
	var accepted []sample
	var refused, excused int
	for id := range count {
		s := generate(&generator{Rand: rand.New(rand.NewPCG(*seed, uint64(id))), id: id})
		s.write(t)
		loaded, err := s.load()
		warnings := strings.Join(loaded.Warnings, "\n")
		switch {
		case slices.ContainsFunc(excuses, func(excuse string) bool { return strings.Contains(warnings, excuse) }):
			excused++
		case err == nil:
			accepted = append(accepted, s)
		case refused < maxRefusals:
			refused++
			if _, theirErr := s.dockerComposeConfig(program); theirErr == nil {
				t.Errorf("only we refuse it: %v\n%s", err, s)
			}
		}
	}
	if len(accepted) < count/3 {
		t.Errorf("only %d of %d samples can be compared", len(accepted), count)
	}
	for batch := range slices.Chunk(accepted, batchSize) {
		if diff := join(batch).differences(t, program); diff != "" {
			s, diff := narrow(t, program, batch, diff)
			t.Errorf("from Docker Compose's to ours:\n%s\n%s", diff, s)
		}
	}
	t.Logf("seed %d: %d samples compared, %d refusals confirmed, %d left out for a warning", *seed, len(accepted), refused, excused)
}

// narrow halves a batch with a difference for as long as one half has a difference too.
func narrow(t *testing.T, program string, batch []sample, diff string) (sample, string) {
	t.Helper()
	if len(batch) > 1 {
		for _, half := range [][]sample{batch[:len(batch)/2], batch[len(batch)/2:]} {
			if diff := join(half).differences(t, program); diff != "" {
				return narrow(t, program, half, diff)
			}
		}
	}
	return join(batch), diff
}

// generator makes the sample with one number.
type generator struct {
	*rand.Rand
	id int
	// used holds the fields, with their values, that the sample has so far.
	used []string
}

func (g *generator) pick(choices ...string) string {
	return choices[g.IntN(len(choices))]
}

// repeat joins up to most results of part.
func (g *generator) repeat(most int, part func() string) string {
	var text strings.Builder
	for range g.IntN(most + 1) {
		text.WriteString(part())
	}
	return text.String()
}

// own puts the sample's number in the place of each @.
func (g *generator) own(text string) string {
	return strings.ReplaceAll(text, "@", fmt.Sprintf("%03d", g.id))
}

func list(items ...string) string {
	return "[" + strings.Join(items, ", ") + "]"
}

func services(entries ...string) string {
	return "services: {\n  " + strings.Join(entries, ",\n  ") + "\n}\n"
}
