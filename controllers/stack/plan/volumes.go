package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"

	"github.com/stackop/stackop/controllers/stack/claim"
	"github.com/stackop/stackop/internal/swarm/observed"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// volumeWarnings name the services that an ordinary update would part from their data.
func (s state) volumeWarnings(record *spec.Stack) []string {
	var warnings []string
	for i := range record.Services {
		want := &record.Services[i]
		if !spec.Stateful(want.Spec) || want.DeclaredOneShot() {
			continue
		}
		if targets := spec.AnonymousVolumes(want.Spec); len(targets) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: the volume at %s is anonymous, so its data is lost "+
				"with each task, at every update and at delete; to keep it, give it a name",
				want.Name, text.List(targets)))
		}
		if warning := s.unpinnedWarning(want); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// unpinnedWarning is for a service with a local volume, whose next task could start on a node that lacks the data.
func (s state) unpinnedWarning(want *spec.Service) string {
	volumes, template := localVolumes(want), want.Spec.TaskTemplate
	if len(volumes) == 0 || spec.IsGlobal(want.Spec) {
		return ""
	}
	admitting, replicas := s.in.Nodes.Admitting(template), spec.Replicas(want.Spec)
	onePerNode := spec.HasHostPorts(want.Spec) || (template.Placement != nil && template.Placement.MaxReplicas == 1)
	if replicas == 0 || len(admitting) <= 1 || (onePerNode && len(admitting) <= replicas) {
		return ""
	}
	problem := fmt.Sprintf("%s: volume %s is local to a node, and a new task may start on another, without the data",
		want.Name, text.List(volumes))
	if replicas > 1 {
		return problem + fmt.Sprintf("; keep it to %d nodes with deploy.placement.constraints, "+
			"and set max_replicas_per_node: 1", replicas)
	}
	node := cmp.Or(s.nodeWithData(want), s.in.Nodes[admitting[0]].Name)
	return problem + "; add `node.hostname == " + node + "` to its deploy.placement.constraints"
}

// localVolumes names the writable volumes that no plugin or file server is known to provide.
func localVolumes(want *spec.Service) []string {
	var names []string
	for _, m := range want.Spec.TaskTemplate.ContainerSpec.Mounts {
		driver := cmp.Or(cmp.Or(m.VolumeOptions, &mount.VolumeOptions{}).DriverConfig, &mount.Driver{})
		remote := cmp.Or(driver.Name, "local") != "local" || strings.Contains(driver.Options["o"], "addr=") ||
			strings.HasPrefix(driver.Options["device"], "//") || driver.Options["type"] == "tmpfs"
		if m.Type == mount.TypeVolume && m.Source != "" && !m.ReadOnly && !remote {
			names = append(names, m.Source)
		}
	}
	return names
}

// nodeWithData names the node of the newest task that had the service's volumes, under any service's name.
func (s state) nodeWithData(want *spec.Service) string {
	storage := claim.Storage(want.Spec.TaskTemplate)
	for _, name := range append([]string{want.Name}, s.snap.LiveNames()...) {
		if live := s.snap.Live(name); live != nil {
			for _, t := range slices.Backward(live.Tasks) {
				if t.Node.Details != nil && hasRun(t) && len(claim.Storage(t.Spec).Among(storage)) > 0 {
					return t.Node.Name
				}
			}
		}
	}
	return ""
}

// hasRun leaves out a task that has crashed, so that a crash loop across the nodes does not rewrite the warning.
func hasRun(t observed.Task) bool {
	return t.Status.ContainerStatus != nil && t.Status.ContainerStatus.ContainerID != "" && !t.Failed()
}
