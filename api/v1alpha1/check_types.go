package v1alpha1

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Check is one test of a new version. Exactly one of its fields is set.
type Check struct {
	HTTP       *HTTPCheck       `json:"http,omitempty"`
	Job        *JobCheck        `json:"job,omitempty"`
	Prometheus *PrometheusCheck `json:"prometheus,omitempty"`
}

// Request returns what the check adds to its requests, or nil for one that makes none.
func (c Check) Request() *CheckRequest {
	switch {
	case c.HTTP != nil:
		return &c.HTTP.CheckRequest
	case c.Prometheus != nil:
		return &c.Prometheus.CheckRequest
	default:
		return nil
	}
}

// CheckRequest is what a check adds to each of its requests.
type CheckRequest struct {
	// Headers are as readable as the manifest is. Put a credential in a secret.
	Headers map[string]string `json:"headers,omitempty"`
	// TokenSecret names one of the stack's secrets, which holds a bearer token.
	TokenSecret string `json:"tokenSecret,omitempty"`
	// HeadersSecret names one of the stack's secrets, which holds a "Name: value" header on each line.
	HeadersSecret string `json:"headersSecret,omitempty"`
}

// HTTPCheck is asked of each task of the new version, from inside its network.
type HTTPCheck struct {
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int `json:"port"`
	// Path is / by default.
	Path         string `json:"path,omitempty"`
	CheckRequest `json:",inline"`

	// Status is the one that a good answer has. By default it is any below 400.
	// +kubebuilder:validation:Minimum=200
	// +kubebuilder:validation:Maximum=599
	Status int `json:"status,omitempty"`
	// Body is text that a good answer contains.
	Body string `json:"body,omitempty"`
	// MaxLatency is how long a good answer may take. The default is 5s.
	MaxLatency *metav1.Duration `json:"maxLatency,omitempty"`
	// MaxFailures is how many bad answers are tolerated, from all tasks together. The default is none.
	// +kubebuilder:validation:Minimum=0
	MaxFailures int `json:"maxFailures,omitempty"`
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
	URL string `json:"url"`
	// Query sees only data from after the check began. It may name the attempt with {{canary.service}},
	// {{canary.tasks}} and {{canary.addresses}}, and the stable service likewise with {{stable.service}} and so on.
	Query        string   `json:"query"`
	Min          *float64 `json:"min,omitempty"`
	Max          *float64 `json:"max,omitempty"`
	CheckRequest `json:",inline"`
}

var placeholder = regexp.MustCompile(`\{\{\s*(canary|stable)\.(\w*)\s*\}\}`)

// Expand returns the query with each placeholder, such as {{canary.tasks}}, replaced by value("canary", "tasks").
func (c *PrometheusCheck) Expand(value func(side, property string) string) string {
	return placeholder.ReplaceAllStringFunc(c.Query, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		return value(parts[1], parts[2])
	})
}

// NamesStable reports whether the query has a placeholder for the stable service.
func (c *PrometheusCheck) NamesStable() bool {
	return slices.ContainsFunc(placeholder.FindAllStringSubmatch(c.Query, -1), func(parts []string) bool {
		return parts[1] == "stable"
	})
}
