package prerequisite

import (
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/internal/text"
)

// Warnings name what a record asks for and Swarm will not do, although it accepts every write.
func Warnings(snap *snapshot.Stack, record *spec.Stack) []string {
	return slices.Concat(NetworkWarnings(snap, record), volumeWarnings(snap, record), taskWarnings(snap, record),
		addressWarnings(snap, record))
}

// earlierRecord is that of the revision which was in force before record's. It is nil if there is none, or it is lost.
func earlierRecord(snap *snapshot.Stack, record *spec.Stack) *spec.Stack {
	if state := snap.State(); state != nil {
		for _, revision := range slices.Backward(state.Revisions) {
			if other := snap.Records[revision.Record].Stack; revision.WasReady && other != record {
				return other
			}
		}
	}
	return nil
}

// formerSpecs are those that a revision takes a service from. They include the one before its write, so that a
// warning about the change lasts as long as the revision is in force, and no longer.
func formerSpecs(snap *snapshot.Stack, earlier *spec.Stack, name string) []swarm.ServiceSpec {
	var specs []swarm.ServiceSpec
	live := snap.Service(name)
	if live != nil {
		specs = append(specs, live.Spec)
	}
	if service := earlier.Service(name); service != nil {
		specs = append(specs, service.Spec)
	} else if earlier == nil && live != nil && live.PreviousSpec != nil {
		specs = append(specs, *live.PreviousSpec) // It was adopted by this revision.
	}
	return specs
}

// settings collects the names of the settings that differ, in the Compose file's words.
type settings []string

func (s *settings) compare(name, live, want string) {
	if live != want {
		*s = append(*s, name+" ("+live+", not "+want+")")
	}
}

// compareEntries gives no value, because the options of a driver can hold a password.
func (s *settings) compareEntries(name string, live, want map[string]string) {
	for _, key := range text.Distinct(slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(want))) {
		had, inLive := live[key]
		if value, inWant := want[key]; inLive != inWant || had != value {
			*s = append(*s, name+"."+key)
		}
	}
}

// compareLabels leaves out those that Docker and stackop add.
func (s *settings) compareLabels(live, want map[string]string) {
	usersOwn := func(labels map[string]string) map[string]string {
		labels = maps.Clone(labels)
		maps.DeleteFunc(labels, func(key, _ string) bool {
			return strings.HasPrefix(key, "com.docker.") || strings.HasPrefix(key, "stackop.")
		})
		return labels
	}
	if !maps.Equal(live, want) {
		s.compareEntries("labels", usersOwn(live), usersOwn(want))
	}
}
