package sibling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
)

// absentProgram cannot be in any image, because the engine mounts /proc over whatever is there.
const absentProgram = "/proc/stackop-image-test"

// ImageTest returns a service that finds out whether a node that could run
// next is able to get its image, and has some paths. Nothing in that image is ever run.
func ImageTest(id Identity, name string, next swarm.ServiceSpec, paths ...string) swarm.ServiceSpec {
	template := swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{
		Image:       next.TaskTemplate.ContainerSpec.Image,
		Command:     []string{absentProgram},
		Healthcheck: noHealthcheck(),
	}}
	for i, source := range paths {
		template.ContainerSpec.Mounts = append(template.ContainerSpec.Mounts,
			mount.Mount{Type: mount.TypeBind, Source: source, Target: fmt.Sprint("/stackop-test-", i), ReadOnly: true})
	}
	if placement := next.TaskTemplate.Placement; placement != nil {
		template.Placement = &swarm.Placement{
			Constraints: slices.Clone(placement.Constraints), Platforms: slices.Clone(placement.Platforms),
		}
	}
	return service(id, name, 1, template)
}

// ImageVerdict judges the task of an ImageTest. Swarm rejects a task whose
// container it cannot create, and fails one whose container cannot start: only
// the second had its image.
func ImageVerdict(t swarm.Task) v1alpha1.Result {
	switch state := t.Status.State; {
	case strings.Contains(t.Status.Err, absentProgram):
		return v1alpha1.ResultPassed
	case state == swarm.TaskStateRejected, strings.Contains(strings.ToLower(t.Status.Err), "no such image"):
		return v1alpha1.ResultFailed
	case state == swarm.TaskStateFailed:
		return v1alpha1.ResultPassed
	default:
		return v1alpha1.ResultPending
	}
}
