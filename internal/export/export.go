// Package export writes a running stack as a Compose file that `docker stack
// deploy` takes with no task restarted. It is pure.
//
// Swarm restarts a task for any difference in bytes, so the file is made from
// the live services and not from the manifest. It is then read back with the
// stock CLI's own code, and whatever would still differ becomes a warning.
package export

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/cli/cli/compose/types"
	"go.yaml.in/yaml/v3"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// file is the Compose file that is being built.
type file struct {
	Services map[string]types.ServiceConfig `yaml:"services"`
	// Jobs are kept out of the services, since any deploy of a job runs it.
	Jobs     map[string]types.ServiceConfig    `yaml:"x-jobs,omitempty"`
	Networks map[string]types.NetworkConfig    `yaml:"networks,omitempty"`
	Volumes  map[string]types.VolumeConfig     `yaml:"volumes,omitempty"`
	Configs  map[string]types.FileObjectConfig `yaml:"configs,omitempty"`
	Secrets  map[string]types.FileObjectConfig `yaml:"secrets,omitempty"`

	snap *snapshot.Stack
}

// Compose returns the file for a stack's live services, and a warning for each
// thing that deploying it would disturb. Canaries and checks are left out.
// Configs and secrets are external, and images keep their digests.
func Compose(snap *snapshot.Stack) (text []byte, warnings []string, err error) {
	services := stableServices(snap)
	if len(services) == 0 {
		return nil, nil, fmt.Errorf("the stack %s has no services", snap.Name)
	}
	f := file{
		Services: map[string]types.ServiceConfig{},
		Jobs:     map[string]types.ServiceConfig{},
		Networks: map[string]types.NetworkConfig{},
		Volumes:  map[string]types.VolumeConfig{},
		Configs:  map[string]types.FileObjectConfig{},
		Secrets:  map[string]types.FileObjectConfig{},
		snap:     snap,
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		section := f.Services
		if spec.IsJob(services[name].Spec) {
			section = f.Jobs
		}
		section[name] = f.service(name, spec.Unparked(services[name].Spec))
	}
	if text, err = f.encode(); err != nil {
		return nil, nil, err
	}
	if warnings, err = f.deployWarnings(text); err != nil {
		return nil, nil, fmt.Errorf("the stack %s cannot be written as a Compose file: %w", snap.Name, err)
	}
	return text, warnings, nil
}

// stableServices finds the stack's own services, by their names in a Compose file.
func stableServices(snap *snapshot.Stack) map[string]*observed.Service {
	services := map[string]*observed.Service{}
	for full, live := range snap.Services {
		name, scoped := strings.CutPrefix(full, spec.FullName(snap.Name, ""))
		labels := live.Spec.Labels
		if scoped && labels[v1alpha1.LabelNamespace] == snap.Name && labels[v1alpha1.LabelRole] == "" &&
			live.Spec.TaskTemplate.ContainerSpec != nil {
			services[name] = live
		}
	}
	return services
}

func (f *file) encode() ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(f); err != nil {
		return nil, err
	}
	root.HeadComment = "docker stack deploy -c THIS-FILE " + f.snap.Name
	for i := 0; i < len(root.Content); i += 2 {
		switch key := root.Content[i]; key.Value {
		case "x-jobs":
			key.HeadComment = "Move a job under services to run it at every deploy."
			fallthrough
		case "services":
			for _, service := range root.Content[i+1].Content {
				spellOutUlimits(service)
			}
		}
	}
	escape(&root)

	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&root); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// escape keeps a $ from being taken for a variable. Keys are not interpolated.
func escape(n *yaml.Node) {
	n.Value = strings.ReplaceAll(n.Value, "$", "$$")
	for i, child := range n.Content {
		if n.Kind != yaml.MappingNode || i%2 == 1 {
			escape(child)
		}
	}
}

// spellOutUlimits puts back the limits of 0, which the CLI's types leave out and its schema requires.
func spellOutUlimits(service *yaml.Node) {
	for _, limit := range valueAt(service, "ulimits").Content {
		for _, bound := range []string{"soft", "hard"} {
			if limit.Kind == yaml.MappingNode && valueAt(limit, bound).IsZero() {
				limit.Content = append(limit.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: bound},
					&yaml.Node{Kind: yaml.ScalarNode, Value: "0"})
			}
		}
	}
}

// valueAt returns a zero node if the mapping lacks key.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}
