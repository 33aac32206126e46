// Package v1alpha1 is the public contract of deploying from git: the Source and Sync manifests, and the status that
// the controllers report of a Source.
//
// +kubebuilder:object:generate=true
// +groupName=source.stackop.swarm
package v1alpha1

import stackop "github.com/stackop/stackop/api/v1alpha1"

// APIVersion is what a manifest gives as its apiVersion. The group is not that of a
// Stack, because the first release takes any kind in that group for one.
const APIVersion = "source.stackop.swarm/v1alpha1"

// The kinds of object. Both are swarm configs, and carry the label stackop.source.
const (
	KindSource stackop.Kind = "Source" // a repository, and the stacks to deploy from it
	KindSync   stackop.Kind = "Sync"   // a request to fetch now
)

// PhaseSuspended is the phase of a Source that fetches and submits nothing.
// A Source can also be Progressing, Ready, Failed, Invalid or Superseded.
const PhaseSuspended stackop.Phase = "Suspended"
