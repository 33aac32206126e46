package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/text"
)

// ClassifySource tells Sources and Syncs from all other configs, for which the kind is empty.
// The name is the Source's, and is empty for a manifest too broken to give it.
func ClassifySource(config swarm.Config) (kind v1alpha1.Kind, name string) {
	labels := config.Spec.Labels
	kind = v1alpha1.Kind(labels[v1alpha1.LabelKind])
	_, owned := labels[v1alpha1.LabelNamespace]
	switch {
	case owned || (kind != "" && kind != sourceapi.KindSource && kind != sourceapi.KindSync):
		return "", ""
	case kind != "" && Placed(config):
		return kind, labels[v1alpha1.LabelSource]
	default:
		return manifest.IdentifySource(config.Spec.Data)
	}
}

// Source is a config that holds a Source manifest.
type Source struct {
	swarm.Config
	Index uint64
	// State is nil until a controller of this swarm has stored one on this config.
	State *sourceapi.SourceStatus
}

// SourceOf reads a config of kind Source.
func SourceOf(config swarm.Config) Source {
	source := Source{Config: config, Index: Index(config)}
	var state sourceapi.SourceStatus
	if whole, err := unpack(config.Spec.Labels[v1alpha1.LabelState]); err == nil && Placed(config) &&
		json.Unmarshal(whole, &state) == nil {
		source.State = &state
	}
	return source
}

// Superseded holds for good, and for a copy too: removing or restoring a config never brings an older one back.
func (s Source) Superseded() bool {
	return s.Spec.Labels[v1alpha1.LabelPhase] == string(v1alpha1.PhaseSuperseded)
}

// Labels returns the config's labels with state in them. The user's own are kept.
func (s Source) Labels(name string, state *sourceapi.SourceStatus) (map[string]string, error) {
	whole, err := json.Marshal(state)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the status of the Source %s: %w", name, err)
	}
	labels := answered(s.Config, sourceapi.KindSource, name, state.Phase, state.Message)
	// Every write copies the whole config into the Raft log.
	const plain = 16 << 10
	if labels[v1alpha1.LabelState] = string(whole); len(whole) > plain {
		labels[v1alpha1.LabelState], err = pack(whole)
	}
	setOrDelete(labels, v1alpha1.LabelCommit, state.Commit.Hash)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.LabelWarningPrefix) })
	for i, warning := range state.Warnings {
		labels[v1alpha1.LabelWarningPrefix+strconv.Itoa(i+1)] = warning
	}
	return labels, err
}

// SupersededLabels keep the state, for the newer config to inherit.
func (s Source) SupersededLabels(name, by string) map[string]string {
	labels := answered(s.Config, sourceapi.KindSource, name, v1alpha1.PhaseSuperseded, "superseded by the config "+by)
	if s.State == nil {
		delete(labels, v1alpha1.LabelState) // It came with a copy, and would now pass for this swarm's.
	}
	return labels
}

// Sources are the configs of one name, oldest first.
type Sources []Source

// SortSources puts the configs of one name in order.
func SortSources(configs []Source) Sources {
	return slices.SortedFunc(slices.Values(configs), func(a, b Source) int { return cmp.Compare(a.Index, b.Index) })
}

// InForce is the newest config that is not superseded.
func (s Sources) InForce() (source Source, found bool) {
	for _, source := range slices.Backward(s) {
		if !source.Superseded() {
			return source, true
		}
	}
	return Source{}, false
}

// State is the newest that any of the configs has, or nil.
func (s Sources) State() *sourceapi.SourceStatus {
	for _, source := range slices.Backward(s) {
		if source.State != nil {
			return source.State
		}
	}
	return nil
}

// Sync is a config that holds a Sync manifest.
type Sync struct {
	swarm.Config
	Index   uint64
	Request sourceapi.SyncSpec
	// Invalid says why it cannot be carried out, if so.
	Invalid string
}

// SyncOf reads a config of kind Sync.
func SyncOf(config swarm.Config) Sync {
	sync := Sync{Config: config, Index: Index(config)}
	var err error
	if sync.Request, err = manifest.ParseSync(config.Spec.Data); err != nil {
		sync.Invalid = err.Error()
	}
	return sync
}

// Phase is empty until a controller has answered. A copy keeps its answer, and so is not carried out again.
func (s Sync) Phase() v1alpha1.Phase { return v1alpha1.Phase(s.Spec.Labels[v1alpha1.LabelPhase]) }

// Message is the controller's answer.
func (s Sync) Message() string { return s.Spec.Labels[v1alpha1.LabelMessage] }

// Labels returns the config's labels with an answer in them.
func (s Sync) Labels(source string, phase v1alpha1.Phase, message string) map[string]string {
	return answered(s.Config, sourceapi.KindSync, source, phase, message)
}

func answered(
	config swarm.Config, kind v1alpha1.Kind, source string, phase v1alpha1.Phase, message string,
) map[string]string {
	labels := Stamp(config.Spec.Labels, kind, "")
	setOrDelete(labels, v1alpha1.LabelSource, source)
	labels[v1alpha1.LabelIndex] = strconv.FormatUint(Index(config), 10)
	labels[v1alpha1.LabelPhase] = string(phase)
	labels[v1alpha1.LabelMessage] = text.Line(message)
	return labels
}
