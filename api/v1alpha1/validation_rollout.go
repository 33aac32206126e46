package v1alpha1

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The bounds of a Rollout. They catch slips, and keep a stack's status small.
const (
	MaxCanaries = 100
	MaxRetries  = 100
	MaxChecks   = 20
	MaxSteps    = 50
	MinDeadline = time.Second
	MaxWait     = 30 * 24 * time.Hour
)

// Validate checks a rollout as the user wrote it, without defaults.
func (r Rollout) Validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(
		oneOf(path.Child("strategy"), r.Strategy, StrategyAuto, StrategyCanary, StrategyRolling),
		oneOf(path.Child("promote"), r.Promote, PromoteAuto, PromoteManual),
		oneOf(path.Child("traffic"), r.Traffic, TrafficIsolated, TrafficShared),
		between(path.Child("canaries"), r.Canaries, 1, MaxCanaries),
		between(path.Child("retries"), r.Retries, 0, MaxRetries),
		validateWait(path.Child("soak"), r.Soak, 0),
		validateWait(path.Child("deadline"), r.Deadline, MinDeadline),
		validateWait(path.Child("proxyDelay"), r.ProxyDelay, 0),
		r.validateSteps(path.Child("steps")),
	)
	if len(r.Checks) > MaxChecks {
		return append(errs, invalid(path.Child("checks"), len(r.Checks), "checks are too many; use at most %d",
			MaxChecks)...)
	}
	for i, check := range r.Checks {
		errs = append(errs, check.validate(path.Child("checks").Index(i))...)
	}
	return errs
}

func validateWait(path *field.Path, wait *metav1.Duration, least time.Duration) field.ErrorList {
	if wait == nil || (wait.Duration >= least && wait.Duration <= MaxWait) {
		return nil
	}
	return invalid(path, wait.Duration.String(), "is out of range; use %s to %.0fh", least, MaxWait.Hours())
}

func (r Rollout) validateSteps(path *field.Path) field.ErrorList {
	switch {
	case len(r.Steps) == 0:
		return nil
	case len(r.Steps) > MaxSteps:
		return invalid(path, len(r.Steps), "steps are too many; use at most %d", MaxSteps)
	case r.Traffic == TrafficIsolated:
		return field.ErrorList{field.Forbidden(path,
			"steps move traffic, and an Isolated canary takes none; set traffic: Shared or remove the steps")}
	case r.Strategy == StrategyRolling:
		return field.ErrorList{field.Forbidden(path,
			"steps need a canary, and Rolling has none; set strategy: Canary or remove the steps")}
	}
	var errs field.ErrorList
	reached := 0
	for i, step := range r.Steps {
		weight := path.Index(i).Child("weight")
		switch {
		case step.Weight == 0 && !step.Pause && step.Soak == nil:
			errs = append(errs, field.Required(weight, "give the step a weight, a soak or a pause"))
		case step.Weight == 0:
		case step.Weight < 1 || step.Weight > 99:
			errs = append(errs, invalid(weight, step.Weight,
				"is out of range; use 1 to 99, since promotion gives the rest")...)
		case step.Weight < reached:
			errs = append(errs, invalid(weight, step.Weight,
				"is below the %d of an earlier step; put the weights in rising order", reached)...)
		}
		reached = max(reached, step.Weight)
		errs = append(errs, validateWait(path.Index(i).Child("soak"), step.Soak, 0)...)
	}
	return errs
}

func (c Check) validate(path *field.Path) field.ErrorList {
	switch {
	case c.HTTP != nil && c.Job == nil && c.Prometheus == nil:
		return c.HTTP.validate(path.Child("http"))
	case c.HTTP == nil && c.Job != nil && c.Prometheus == nil:
		return c.Job.validate(path.Child("job"))
	case c.HTTP == nil && c.Job == nil && c.Prometheus != nil:
		return c.Prometheus.validate(path.Child("prometheus"))
	}
	return field.ErrorList{field.Forbidden(path,
		"a check is exactly one of http, job and prometheus; give each its own list item")}
}

func (c *HTTPCheck) validate(path *field.Path) field.ErrorList {
	if c.Port == 0 {
		return field.ErrorList{field.Required(path.Child("port"), "give the port that the container listens on")}
	}
	errs := between(path.Child("port"), &c.Port, 1, 65535)
	if _, err := url.ParseRequestURI(c.Path); c.Path != "" && (err != nil || c.Path[0] != '/') {
		errs = append(errs, invalid(path.Child("path"), c.Path, "is not a path; write it like /healthz")...)
	}
	return errs
}

func (c *JobCheck) validate(path *field.Path) field.ErrorList {
	if c.Image == "" {
		return field.ErrorList{field.Required(path.Child("image"), "name the image that runs the check")}
	}
	if _, err := reference.ParseAnyReference(c.Image); err != nil {
		return invalid(path.Child("image"), c.Image,
			"is not an image reference; write it like registry.example/smoke:1")
	}
	return nil
}

func (c *PrometheusCheck) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	// The URL may hold a password, so it is not repeated.
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		errs = append(errs, field.Forbidden(path.Child("url"),
			"must be an http or https address; write it like http://prometheus:9090"))
	}
	if strings.TrimSpace(c.Query) == "" {
		errs = append(errs, field.Required(path.Child("query"), "give a PromQL query"))
	}
	switch {
	case c.Min == nil && c.Max == nil:
		errs = append(errs, field.Required(path.Child("max"), "give min, max or both"))
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		errs = append(errs, invalid(path.Child("min"), *c.Min, "is above max, so nothing could pass; lower it")...)
	}
	return errs
}
