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

	// Service limits hold and release to one service.
	Service string `json:"service,omitempty"`
}

// Verb is what an Action asks for.
// +kubebuilder:validation:Enum=promote;abort;retry;rollback;hold;release;delete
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
)
