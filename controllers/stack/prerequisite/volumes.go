package prerequisite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// volumeWarnings name the volumes whose settings a record changes. A node reads those only when it creates the volume.
func volumeWarnings(snap *snapshot.Stack, record *spec.Stack) []string {
	wanted := map[string]*mount.VolumeOptions{}
	for i := range record.Services {
		for _, volume := range declaredVolumes(record.Services[i].Spec) {
			wanted[volume.Source] = volume.VolumeOptions
		}
	}
	if len(wanted) == 0 {
		return nil
	}

	// A volume outlives its service, so the ones that the record drops or renames count too.
	earlier := earlierRecord(snap, record)
	var names []string
	for _, service := range slices.Concat(record.Services, cmp.Or(earlier, &spec.Stack{}).Services) {
		names = append(names, service.Name)
	}
	changed := map[string][]string{}
	for _, name := range text.Distinct(names) {
		for _, former := range formerSpecs(snap, earlier, name) {
			for _, volume := range declaredVolumes(former) {
				if want := wanted[volume.Source]; want != nil {
					differing := compareVolume(volume.VolumeOptions, want)
					changed[volume.Source] = append(changed[volume.Source], differing...)
				}
			}
		}
	}

	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if differing := text.Distinct(changed[name]); len(differing) > 0 {
			warnings = append(warnings, fmt.Sprintf("volume %s changes in %s, "+
				"but a node that has it keeps the old settings; "+
				"give it a new name, which starts with none of a local volume's data", name, text.List(differing)))
		}
	}
	return warnings
}

// declaredVolumes are the mounts of named volumes that are not external. Only those carry their settings.
func declaredVolumes(s swarm.ServiceSpec) []mount.Mount {
	var volumes []mount.Mount
	if container := s.TaskTemplate.ContainerSpec; container != nil {
		for _, m := range container.Mounts {
			if m.Source != "" && m.VolumeOptions != nil && m.VolumeOptions.Labels[v1alpha1.LabelNamespace] != "" {
				volumes = append(volumes, m)
			}
		}
	}
	return volumes
}

func compareVolume(old, want *mount.VolumeOptions) (differing settings) {
	from, to := cmp.Or(old.DriverConfig, &mount.Driver{}), cmp.Or(want.DriverConfig, &mount.Driver{})
	if cmp.Or(from.Name, "local") != cmp.Or(to.Name, "local") {
		differing = append(differing, "driver")
	}
	differing.compareEntries("driver_opts", from.Options, to.Options)
	differing.compareLabels(old.Labels, want.Labels)
	return differing
}
