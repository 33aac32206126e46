// Package service makes controller-gen describe a service's `x-stackop`, which
// it would not reach from a Stack, whose Compose part is opaque.
//
// +groupName=stackop.swarm
// +versionName=v1alpha1
package service

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackop/stackop/api/v1alpha1"
)

// Service is a root for ServiceSettings.
//
// +kubebuilder:object:root=true
type Service struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec v1alpha1.ServiceSettings `json:"spec"`
}
