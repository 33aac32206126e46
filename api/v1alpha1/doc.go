// Package v1alpha1 is stackop's public contract: the Stack and Action
// manifests, the status that the controllers report, and the labels that
// carry all three on swarm configs.
//
// +kubebuilder:object:generate=true
// +groupName=stackop.swarm
package v1alpha1

// APIVersion is what a manifest gives as its apiVersion.
const APIVersion = "stackop.swarm/v1alpha1"

// Format is the version of the objects that this release stores in a swarm.
// An object with a higher LabelFormat is left alone.
const Format = 1
