package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Rollout says how a changed service reaches its new version.
type Rollout struct {
	// Strategy is Auto by default: a canary, unless a second copy could do harm or prove nothing.
	Strategy Strategy `json:"strategy,omitempty"`

	// Canaries is the number of canary tasks, beside the stable ones. The default is 1.
	// +kubebuilder:validation:Minimum=1
	Canaries *int `json:"canaries,omitempty"`

	// Soak is how long the canaries must stay healthy. The default is 30s.
	Soak *metav1.Duration `json:"soak,omitempty"`

	// Deadline is how long each stage may go without progress. The default is 5m.
	Deadline *metav1.Duration `json:"deadline,omitempty"`

	// Retries is how often a failed canary is replaced before the revision fails. The default is 1.
	// +kubebuilder:validation:Minimum=0
	Retries *int `json:"retries,omitempty"`

	// Promote is Auto by default. Under Manual, a canary that has passed waits for a person.
	Promote Promotion `json:"promote,omitempty"`

	// Traffic is Isolated by default, or Shared where there are steps.
	Traffic Traffic `json:"traffic,omitempty"`

	// ProxyDelay is how long a proxy may take to notice that a canary has
	// joined it or left it. The default is 20s, which covers Traefik's 15s poll.
	ProxyDelay *metav1.Duration `json:"proxyDelay,omitempty"`

	// Checks must all pass, throughout the soak.
	Checks []Check `json:"checks,omitzero"`

	// Steps move a growing share of Traefik's traffic to the canary.
	Steps []Step `json:"steps,omitzero"`

	// Preview lets people reach a canary on purpose, even an Isolated one.
	Preview *Preview `json:"preview,omitempty"`
	// Bake is how long the stable service is watched and checked after promotion. The default is none.
	Bake *metav1.Duration `json:"bake,omitempty"`
	// CopyLabels names more service labels that a canary in the proxy needs, such as the key of a Traefik constraint.
	CopyLabels []string `json:"copyLabels,omitzero"`
}

// Strategy is the way in which a service's tasks are replaced.
// +kubebuilder:validation:Enum=Auto;Canary;Rolling;BlueGreen
type Strategy string

// The strategies.
const (
	StrategyAuto    Strategy = "Auto"
	StrategyCanary  Strategy = "Canary"
	StrategyRolling Strategy = "Rolling"
	// StrategyBlueGreen runs a full second set of tasks, and has Traefik move all traffic to it at once.
	StrategyBlueGreen Strategy = "BlueGreen"
)

// Promotion says who promotes a canary that has passed.
// +kubebuilder:validation:Enum=Auto;Manual
type Promotion string

// The kinds of promotion.
const (
	PromoteAuto   Promotion = "Auto"
	PromoteManual Promotion = "Manual"
)

// Traffic says whether a canary takes real requests.
// +kubebuilder:validation:Enum=Isolated;Shared
type Traffic string

// The kinds of traffic.
const (
	TrafficIsolated Traffic = "Isolated"
	TrafficShared   Traffic = "Shared"
)

// Preview is the ways in which people can reach a canary.
type Preview struct {
	// Ports are published by the canary, and need no proxy. They have Compose's syntax, short or long.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Ports []Port `json:"ports,omitempty"`
	// Header has Traefik send the canary the requests that carry this header, with any value.
	Header string `json:"header,omitempty"`
	// Host has Traefik serve the canary under this host name.
	Host string `json:"host,omitempty"`
}

// HasRoutes reports whether the preview needs Traefik. p may be nil.
func (p *Preview) HasRoutes() bool { return p != nil && p.Header+p.Host != "" }

// Port is a published port, in Compose's long syntax.
type Port struct {
	Target int `json:"target"`
	// Published is chosen by Swarm by default.
	Published int `json:"published,omitempty"`
	// Protocol is tcp by default, and Mode is ingress.
	Protocol string `json:"protocol,omitempty"`
	Mode     string `json:"mode,omitempty"`
}

// Step is one stage of a weighted rollout.
type Step struct {
	// Weight is the canary's share of the traffic, in percent. A step without
	// one keeps the share of the step before it.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=99
	Weight int `json:"weight,omitempty"`
	// Soak is the rollout's soak by default, or nothing in a step that only pauses.
	Soak *metav1.Duration `json:"soak,omitempty"`
	// Pause waits for a person after the soak.
	Pause bool `json:"pause,omitempty"`
}
