package sim

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

func (s *story) String() string {
	return fmt.Sprintf(
		"%s: ordered=%t jobMode=%t checked=%t prune=%t retries=%d adopts=%t traffic=%s bakes=%t reroutes=%t flaws=%v %+v",
		s.name, s.ordered, s.jobMode, s.checked, s.prune, s.retries, s.adopts, s.traffic, s.bakes, s.reroutes, s.flaws, s.exclusive)
}

func (w *world) logWrite(write *write, err error) {
	if isHeartbeat(write.name) && write.action == engine.Updated {
		return
	}
	line := write.String()
	if late := w.now - write.sentAt; late > 100*time.Millisecond {
		line += fmt.Sprintf(" (sent %s ago)", late)
	}
	if err != nil {
		w.logf(write.by.id, "cannot %s: %v", line, err)
		return
	}
	switch kind := v1alpha1.Kind(write.labels[v1alpha1.LabelKind]); {
	case write.service != nil:
		line += ": " + write.stack.story.describeSpec(write.service) + " " + checksum(write.service)
	case kind == v1alpha1.KindStatus:
		line += ": " + describeStatus(stateOf(write.labels)) + " " + checksum(write.labels)
	case kind == v1alpha1.KindLeases:
		line += ": " + strings.Join(describeLabels(write.labels, v1alpha1.LabelLeasePrefix), ", ")
	case kind == v1alpha1.KindStack && write.action == engine.Created && write.labels[v1alpha1.LabelRestores] == "":
		line += fmt.Sprintf(": %s %.7s %s", write.labels[v1alpha1.LabelSource], write.labels[v1alpha1.LabelCommit],
			write.labels[v1alpha1.LabelNote])
	case kind == sourceapi.KindSource:
		line += ": " + describeSource(write.labels) + " " + checksum(write.labels)
	case kind == v1alpha1.KindFollow:
		line += ": " + describeFollow(write.labels) + " " + checksum(write.labels)
	case kind == v1alpha1.KindStack:
		line += ": revision " + write.labels[v1alpha1.LabelRevision] + " " + write.labels[v1alpha1.LabelPhase]
	case kind == v1alpha1.KindAction, kind == sourceapi.KindSync:
		line += ": " + write.labels[v1alpha1.LabelPhase] + ", " + write.labels[v1alpha1.LabelMessage]
	}
	w.logf(write.by.id, "%s", line)
}

// checksum makes two traces differ whenever what was written differs, even in a field that no line shows.
func checksum[T *swarm.ServiceSpec | map[string]string](written T) string {
	return fmt.Sprintf("#%08x", crc32.ChecksumIEEE(must(json.Marshal(written))))
}

func configWith(labels map[string]string) swarm.Config {
	return swarm.Config{Spec: swarm.ConfigSpec{Annotations: swarm.Annotations{Labels: labels}}}
}

func stateOf(labels map[string]string) *v1alpha1.StackStatus {
	return store.StatusOf(configWith(labels)).State
}

func describeSource(labels map[string]string) string {
	text := fmt.Sprintf("%s %.7s", labels[v1alpha1.LabelPhase], labels[v1alpha1.LabelCommit])
	for _, stack := range sourceStateOf(labels).Stacks {
		text += fmt.Sprintf(" %s(%s %.7s)", stack.Name, stack.State, stack.Submitted.Commit)
	}
	return fmt.Sprintf("%s %q", text, labels[v1alpha1.LabelMessage])
}

func describeFollow(labels map[string]string) string {
	text := fmt.Sprintf("%q", labels[v1alpha1.LabelMessage])
	for _, tried := range store.FollowStateOf(configWith(labels)).Tried {
		text += fmt.Sprintf(" %.20s(%s)", path.Base(tried.Image), tried.Outcome)
	}
	return text
}

func (s *story) describeSpec(spec *swarm.ServiceSpec) string {
	text := s.releaseOf(&spec.TaskTemplate).String()
	if spec.Mode.Replicated != nil && spec.Mode.Replicated.Replicas != nil {
		text += fmt.Sprintf(" replicas=%d", *spec.Mode.Replicated.Replicas)
	}
	if rule := spec.Labels[labelRule]; rule != "" {
		text += " routed=" + rule + " weight=" + spec.Labels[labelWeight]
	}
	if isHalted(spec) {
		text += " halted"
	}
	return text
}

func describeLabels(labels map[string]string, prefix string) (parts []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			parts = append(parts, name+"="+labels[key])
		}
	}
	return parts
}

func describeStatus(status *v1alpha1.StackStatus) string {
	text := fmt.Sprintf("%s revision=%d stable=%d", status.Phase, status.Revision, status.StableRevision)
	for _, name := range slices.Sorted(maps.Keys(status.Services)) {
		service := status.Services[name]
		parts := []string{"from " + string(service.From)}
		if service.Change != nil {
			parts = append(parts, string(service.Change.Kind)+" "+string(service.Change.Stage))
		}
		if service.Write != nil {
			parts = append(parts, "WRITE "+string(service.Write.Record))
		}
		if service.Write != nil && service.Write.Stop {
			parts = append(parts, "STOP")
		}
		if service.Removal != nil {
			parts = append(parts, "REMOVAL")
		}
		text += " " + name + "(" + strings.Join(parts, ", ") + ")"
	}
	return fmt.Sprintf("%s %q", text, status.Message)
}

// logTask runs inside the model's Advance, so it takes its time from the task.
func (w *world) logTask(t *task) {
	if w.options.Trace != nil && !w.failed() {
		fmt.Fprintf(w.options.Trace, "%8.3f %-6s %s of %s (%s) on %s is %s %s\n",
			sinceStart(t.Status.Timestamp).Seconds(), "task", t.ID[:4], t.service, t.release,
			w.names[t.NodeID], t.Status.State, t.Status.Err)
	}
}
