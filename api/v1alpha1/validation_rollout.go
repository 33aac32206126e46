package v1alpha1

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The bounds of a Rollout. They catch slips, and keep a stack's status small.
const (
	MaxCanaries = 100
	MaxRetries  = 100
	MaxChecks   = 20
	MaxSteps    = 50
	// MaxPreviewPorts counts every port of a range.
	MaxPreviewPorts = 20
	MinDeadline     = time.Second
	MaxWait         = 30 * 24 * time.Hour
)

// Validate checks a rollout as the user wrote it, without defaults.
func (r Rollout) Validate(path *field.Path) field.ErrorList {
	errs := slices.Concat(
		oneOf(path.Child("strategy"), r.Strategy, StrategyAuto, StrategyCanary, StrategyRolling, StrategyBlueGreen),
		oneOf(path.Child("promote"), r.Promote, PromoteAuto, PromoteManual),
		oneOf(path.Child("traffic"), r.Traffic, TrafficIsolated, TrafficShared),
		between(path.Child("canaries"), r.Canaries, 1, MaxCanaries),
		between(path.Child("retries"), r.Retries, 0, MaxRetries),
		validateWait(path.Child("soak"), r.Soak, 0),
		validateWait(path.Child("deadline"), r.Deadline, MinDeadline),
		validateWait(path.Child("proxyDelay"), r.ProxyDelay, 0),
		validateWait(path.Child("bake"), r.Bake, 0),
		r.validateSteps(path.Child("steps")),
		r.Preview.validate(path.Child("preview")),
		validateCopyLabels(path.Child("copyLabels"), r.CopyLabels),
	)
	if r.Strategy == StrategyBlueGreen && r.Traffic == TrafficShared {
		errs = append(errs, field.Forbidden(path.Child("traffic"),
			"BlueGreen moves all traffic at once, and shares none; remove traffic, or set strategy: Canary"))
	}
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
	case r.Strategy == StrategyBlueGreen:
		return field.ErrorList{field.Forbidden(path,
			"BlueGreen moves all traffic at once; set strategy: Canary or remove the steps")}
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

func (p *Preview) validate(path *field.Path) (errs field.ErrorList) {
	if p == nil {
		return nil
	}
	if p.Header != "" && (!headerName.MatchString(p.Header) || strings.EqualFold(p.Header, "Host")) {
		errs = invalid(path.Child("header"), p.Header, "is not a header's name; write it like X-Canary, with no value")
	}
	if p.Host != "" && len(validation.IsDNS1123Subdomain(strings.ToLower(p.Host))) > 0 {
		errs = append(errs, invalid(path.Child("host"), p.Host,
			"is not a host name; write it like next.shop.example, with no scheme or port")...)
	}
	if len(p.Ports) > MaxPreviewPorts {
		return append(errs, invalid(path.Child("ports"), len(p.Ports), "ports are too many; use at most %d",
			MaxPreviewPorts)...)
	}
	for i, port := range p.Ports {
		at := path.Child("ports").Index(i)
		errs = slices.Concat(errs,
			between(at.Child("target"), &port.Target, 1, 65535),
			between(at.Child("published"), &port.Published, 0, 65535),
			oneOf(at.Child("protocol"), port.Protocol, "tcp", "udp", "sctp"),
			oneOf(at.Child("mode"), port.Mode, "ingress", "host"),
		)
	}
	return errs
}

func validateCopyLabels(path *field.Path, keys []string) (errs field.ErrorList) {
	for i, key := range keys {
		switch {
		case key == "" || strings.ContainsAny(key, "=, \n"):
			errs = append(errs, invalid(path.Index(i), key, "is not a label's key; give the key alone, like tier")...)
		case strings.HasPrefix(key, "stackop."):
			errs = append(errs, invalid(path.Index(i), key, "is one of stackop's own labels; remove it")...)
		}
	}
	return errs
}
