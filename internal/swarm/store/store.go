// Package store is the format of what stackop keeps in swarm configs:
// revisions, actions, records and status. It converts, and calls nothing.
package store

import (
	"encoding/json"
	"maps"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
)

// Class says what a config is to us. The zero value is a config that is not ours.
type Class struct {
	Kind v1alpha1.Kind
	// Stack is empty for what belongs to the whole swarm, and for a manifest
	// too broken to name its stack.
	Stack string
}

// Classify tells our configs from everyone else's.
func Classify(config swarm.Config) Class {
	labels := config.Spec.Labels
	kind := v1alpha1.Kind(labels[v1alpha1.LabelKind])
	_, numbered := labels[v1alpha1.LabelIndex]
	byUser := kind == "" || kind == v1alpha1.KindStack || kind == v1alpha1.KindAction
	if !byUser || (kind != "" && numbered) {
		return Class{Kind: kind, Stack: labels[v1alpha1.LabelStack]}
	}
	if _, owned := labels[v1alpha1.LabelNamespace]; owned {
		return Class{}
	}
	identity := manifest.Identify(config.Spec.Data, labels)
	if !identity.Ours {
		return Class{}
	}
	return Class{Kind: identity.Kind, Stack: identity.Stack}
}

// Newer reports whether a later release wrote the config, in a format that this one may misread.
func Newer(config swarm.Config) bool {
	format, _ := strconv.Atoi(config.Spec.Labels[v1alpha1.LabelFormat])
	return format > v1alpha1.Format
}

// Index is the Raft index at which a revision or an action was created. That cannot be
// later than its last write, though the first release kept such an index if a copy came with it.
func Index(config swarm.Config) uint64 {
	if saved := labelledIndex(config); saved > 0 && saved <= config.Version.Index && !IsCopy(config) {
		return saved
	}
	return config.Version.Index
}

// StatusName is the name of a stack's Status.
func StatusName(stack string) string { return v1alpha1.StatusNamePrefix + stack }

// LeasesName is the name of a stack's Leases.
func LeasesName(stack string) string { return v1alpha1.LeasesNamePrefix + stack }

// Stamp returns a copy of labels with those that every object of ours carries. stack may be empty.
func Stamp(labels map[string]string, kind v1alpha1.Kind, stack string) map[string]string {
	stamped := make(map[string]string, len(labels)+8)
	maps.Copy(stamped, labels)
	stamped[v1alpha1.LabelKind] = string(kind)
	stamped[v1alpha1.LabelFormat] = strconv.Itoa(v1alpha1.Format)
	setOrDelete(stamped, v1alpha1.LabelStack, stack)
	return stamped
}

func setOrDelete(labels map[string]string, key, value string) {
	if value == "" {
		delete(labels, key)
		return
	}
	labels[key] = value
}

func setFlag(labels map[string]string, key string, isSet bool) {
	delete(labels, key)
	if isSet {
		labels[key] = "true"
	}
}

func setJSON[T []v1alpha1.ActionRecord | map[string]v1alpha1.Scale](
	labels map[string]string, key string, value T, empty bool,
) {
	delete(labels, key)
	if !empty {
		encoded, _ := json.Marshal(value) // These types always encode.
		labels[key] = string(encoded)
	}
}

// number formats n, with zero as "none".
func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// shortStack leaves room for a suffix in a config's 64 characters. Such names
// need not be unique in their stack part, because each ends in a Raft index or a hash.
func shortStack(stack string) string {
	return stack[:min(len(stack), stackRoom)]
}

const stackRoom = 24
