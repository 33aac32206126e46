package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Action is a person's request. It takes effect once, and only on revisions older than itself.
//
// +kubebuilder:object:root=true
type Action struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ActionSpec `json:"spec"`
}

// ActionSpec says what to do, and to what.
type ActionSpec struct {
	Stack string `json:"stack"`
	Verb  Verb   `json:"verb"`

	// Revision is the newest valid one by default. For rollback it is the one
	// to go back to, by default the last before the newest that reached Ready.
	// +kubebuilder:validation:Minimum=1
	Revision int `json:"revision,omitempty"`

	// Service is the one to scale. It also limits hold, release, restart and a reset to one service.
	Service string `json:"service,omitempty"`
	// Replicas is the count to scale to.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Replicas *int `json:"replicas,omitempty"`
	// Reset has scale return to the manifest's count.
	Reset bool `json:"reset,omitempty"`
	// Now leaves the soak, steps, bake and approval out of the rollout that a
	// rollback or a retry starts, or out of the rest of the one that is promoted.
	Now bool `json:"now,omitempty"`
	// ImagesOnly has a rollback put the old revision's images into the newest valid manifest.
	ImagesOnly bool `json:"imagesOnly,omitempty"`
}

// Verb is what an Action asks for.
// +kubebuilder:validation:Enum=promote;abort;retry;rollback;hold;release;delete;scale;restart
type Verb string

// The verbs.
const (
	VerbPromote  Verb = "promote"
	VerbAbort    Verb = "abort"
	VerbRetry    Verb = "retry"
	VerbRollback Verb = "rollback"
	VerbHold     Verb = "hold"
	VerbRelease  Verb = "release"
	VerbDelete   Verb = "delete"
	VerbScale    Verb = "scale"
	VerbRestart  Verb = "restart"
)

// ActionRecord is what a revision keeps of an action that was carried out while it was the newest.
type ActionRecord struct {
	ActionSpec `json:",inline"`

	// Index is the Raft index of the action's config, and Created the time at which that was stored.
	Index   uint64      `json:"index"`
	Created metav1.Time `json:"created"`
	// Author, Note and Commit are the action's labels. They are claims, not proof.
	Author string `json:"author,omitempty"`
	Note   string `json:"note,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Phase and Message are its result.
	Phase   Phase  `json:"phase"`
	Message string `json:"message,omitempty"`
}
