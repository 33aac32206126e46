package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/gz"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/spec"
)

const (
	// maxPlainRecord keeps small records readable with `docker config inspect --pretty`.
	maxPlainRecord = 16 << 10
	// maxRecord bounds what a compressed record may expand to.
	maxRecord = 64 << 20

	livePrefix = "live-"
)

// Record is a revision's resolved specs, or the live specs that were adopted.
type Record struct {
	Key v1alpha1.RecordKey
	// ID and Index, its config's place in the Raft log, are empty until the record is stored.
	ID    string
	Index uint64
	// Manifest is the config ID of its revision. It is empty for live specs, and where the first release stored it.
	Manifest string
	Stack    *spec.Stack
}

// RevisionKey is the key of the record of the revision with this index.
func RevisionKey(index uint64) v1alpha1.RecordKey {
	return v1alpha1.RecordKey(strconv.FormatUint(index, 10))
}

// RetryKey is the key of a revision's record when a retry resolves it again.
func RetryKey(index, actionIndex uint64) v1alpha1.RecordKey {
	return v1alpha1.RecordKey(fmt.Sprintf("%d-%d", index, actionIndex))
}

// LiveKey is the key of a record of live specs, named by their digest.
func LiveKey(digest string) v1alpha1.RecordKey {
	return v1alpha1.RecordKey(livePrefix + digest)
}

// IsLiveKey reports whether a record was made from live specs, and not from a manifest.
func IsLiveKey(key v1alpha1.RecordKey) bool { return key != "" && RevisionIndex(key) == 0 }

// RevisionIndex is the index of the revision that a record belongs to, or 0 for one of live specs.
func RevisionIndex(key v1alpha1.RecordKey) uint64 {
	first, _, _ := strings.Cut(string(key), "-")
	index, _ := strconv.ParseUint(first, 10, 64)
	return index
}

// RecordName is the name of a record's config.
func RecordName(stack string, key v1alpha1.RecordKey) string {
	return v1alpha1.RecordNamePrefix + shortStack(stack) + "." + string(key)
}

// StackOfRecord tells a record's stack from its name, unless that may have been cut short.
func StackOfRecord(name string) (string, bool) {
	rest, isRecord := strings.CutPrefix(name, v1alpha1.RecordNamePrefix)
	stack, _, _ := strings.Cut(rest, ".")
	return stack, isRecord && stack != "" && len(stack) < stackRoom
}

// Config encodes the record as JSON, compressed unless it is small.
func (r Record) Config() (swarm.ConfigSpec, error) {
	data, err := json.Marshal(r.Stack)
	if err != nil {
		return swarm.ConfigSpec{}, err
	}
	plain := len(data)
	if plain > maxPlainRecord {
		data = gz.Compress(data)
	}
	if len(data) > manifest.MaxConfigBytes || plain > maxRecord {
		return swarm.ConfigSpec{}, fmt.Errorf(
			"the stack's resolved specs take %d bytes (%d compressed), and a Record holds %d (%d compressed); "+
				"split the stack",
			plain, len(data), maxRecord, manifest.MaxConfigBytes)
	}
	labels := Stamp(nil, v1alpha1.KindRecord, r.Stack.Name)
	labels[v1alpha1.LabelRecord] = string(r.Key)
	setOrDelete(labels, labelManifest, r.Manifest)
	return swarm.ConfigSpec{
		Annotations: swarm.Annotations{Name: RecordName(r.Stack.Name, r.Key), Labels: labels},
		Data:        data,
	}, nil
}

// RecordOf reads a config of kind Record.
func RecordOf(config swarm.Config) (Record, error) {
	var stack spec.Stack
	data, err := gz.Expand(config.Spec.Data, maxRecord)
	if err := cmp.Or(err, json.Unmarshal(data, &stack)); err != nil {
		return Record{}, fmt.Errorf("record %s: %w", config.Spec.Name, err)
	}
	labels := config.Spec.Labels
	return Record{
		Key: v1alpha1.RecordKey(labels[v1alpha1.LabelRecord]), ID: config.ID, Index: config.Version.Index,
		Manifest: labels[labelManifest], Stack: &stack,
	}, nil
}
