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

	// ProxyDelay is how long a proxy may take to notice that a Shared canary
	// has left it. The default is 20s, which covers Traefik's 15s poll.
	ProxyDelay *metav1.Duration `json:"proxyDelay,omitempty"`

	// Checks must all pass, throughout the soak.
	Checks []Check `json:"checks,omitzero"`

	// Steps move a growing share of Traefik's traffic to the canary.
	Steps []Step `json:"steps,omitzero"`
}

// Strategy is the way in which a service's tasks are replaced.
// +kubebuilder:validation:Enum=Auto;Canary;Rolling
type Strategy string

// The strategies.
const (
	StrategyAuto    Strategy = "Auto"
	StrategyCanary  Strategy = "Canary"
	StrategyRolling Strategy = "Rolling"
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

// Check is one test of a canary. Exactly one of its fields is set.
type Check struct {
	HTTP       *HTTPCheck       `json:"http,omitempty"`
	Job        *JobCheck        `json:"job,omitempty"`
	Prometheus *PrometheusCheck `json:"prometheus,omitempty"`
}

// HTTPCheck is asked of each canary task, from inside its network. A status below 400 passes.
type HTTPCheck struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int `json:"port"`
	// Path is / by default.
	Path string `json:"path,omitempty"`
}

// JobCheck runs once in the canary's networks, with CANARY_HOST set, and must exit 0.
type JobCheck struct {
	Image string `json:"image"`
	// Command replaces the image's CMD, as `command` does in a Compose file.
	Command []string `json:"command,omitempty"`
}

// PrometheusCheck passes while every sample of an instant query is within its bounds.
type PrometheusCheck struct {
	// URL is the server's address, as the canary's networks see it.
	URL   string   `json:"url"`
	Query string   `json:"query"`
	Min   *float64 `json:"min,omitempty"`
	Max   *float64 `json:"max,omitempty"`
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
