package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stack is one revision of a stack's manifest.
//
// +kubebuilder:object:root=true
type Stack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec StackSpec `json:"spec"`
}

// StackSpec is what the swarm should run, and how to get there.
type StackSpec struct {
	// Compose is the stack's Compose file, as a mapping or as one string.
	// It means what it means to `docker stack deploy`.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Compose string `json:"compose"`

	// Variables is the only source of ${VAR} in the Compose file.
	Variables map[string]string `json:"variables,omitempty"`

	// Adopt allows taking over services that `docker stack deploy` made.
	Adopt bool `json:"adopt,omitempty"`

	// Prune removes our services that left the manifest, once the revision is Ready.
	Prune bool `json:"prune,omitempty"`

	// Drift says what to do about changes that others make. The default is Correct.
	Drift DriftPolicy `json:"drift,omitempty"`

	// Images says when a tag is resolved to a digest. The default is Pinned.
	Images ImagePolicy `json:"images,omitempty"`

	// HistoryLimit is how many old revisions are kept. The default is 10.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	HistoryLimit *int `json:"historyLimit,omitempty"`

	// Rollout holds the defaults for every service.
	Rollout Rollout `json:"rollout,omitzero"`
}

// ServiceSettings is a service's `x-stackop` mapping.
type ServiceSettings struct {
	// Rollout overrides the stack's rollout, field by field.
	Rollout Rollout `json:"rollout,omitzero"`

	// Images overrides the stack's image policy.
	Images ImagePolicy `json:"images,omitempty"`

	// Follow moves the service to newer images as they are pushed.
	Follow *Follow `json:"follow,omitempty"`

	// Ignore lists fields that another tool owns, such as deploy.replicas.
	Ignore []string `json:"ignore,omitempty"`

	// Recreate consents to removing and creating the service where Swarm cannot update it.
	Recreate bool `json:"recreate,omitempty"`

	// OneShot overrules the guess at whether the service runs to completion.
	OneShot *bool `json:"oneShot,omitempty"`
}

// DriftPolicy says what happens when a live service differs from what we wrote.
// +kubebuilder:validation:Enum=Correct;Report
type DriftPolicy string

// The drift policies.
const (
	DriftCorrect DriftPolicy = "Correct"
	DriftReport  DriftPolicy = "Report"
)

// ImagePolicy says when an image's tag is resolved to a digest.
// +kubebuilder:validation:Enum=Pinned;Refresh;Unresolved
type ImagePolicy string

// The image policies.
const (
	ImagesPinned     ImagePolicy = "Pinned"     // when the reference changes
	ImagesRefresh    ImagePolicy = "Refresh"    // at each new revision
	ImagesUnresolved ImagePolicy = "Unresolved" // never
)
