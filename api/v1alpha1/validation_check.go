package v1alpha1

import (
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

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
	errs := slices.Concat(
		between(path.Child("port"), &c.Port, 1, 65535),
		between(path.Child("maxFailures"), &c.MaxFailures, 0, math.MaxInt32),
		validateWait(path.Child("maxLatency"), c.MaxLatency, time.Millisecond),
		c.CheckRequest.validate(path),
	)
	if c.Status != 0 {
		errs = append(errs, between(path.Child("status"), &c.Status, 200, 599)...)
	}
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
	errs := c.CheckRequest.validate(path)
	// The URL may hold a password, so it is not repeated.
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		errs = append(errs, field.Forbidden(path.Child("url"),
			"must be an http or https address; write it like http://prometheus:9090"))
	}
	if strings.TrimSpace(c.Query) == "" {
		errs = append(errs, field.Required(path.Child("query"), "give a PromQL query"))
	}
	for _, parts := range placeholder.FindAllStringSubmatch(c.Query, -1) {
		if !slices.Contains([]string{"service", "tasks", "addresses"}, parts[2]) {
			errs = append(errs, invalid(path.Child("query"), parts[0],
				"is not known; use %[1]s.service, %[1]s.tasks or %[1]s.addresses", parts[1])...)
		}
	}
	switch {
	case c.Min == nil && c.Max == nil:
		errs = append(errs, field.Required(path.Child("max"), "give min, max or both"))
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		errs = append(errs, invalid(path.Child("min"), *c.Min, "is above max, so nothing could pass; lower it")...)
	}
	return errs
}

// headerName is narrower than HTTP allows, so that a name needs no quoting in a proxy's rule.
var headerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// validate repeats no value, which may be a credential. Whether a secret is declared is for the Compose file to say.
func (r CheckRequest) validate(path *field.Path) (errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		if !headerName.MatchString(name) || strings.ContainsFunc(r.Headers[name], unicode.IsControl) {
			errs = append(errs, field.Forbidden(path.Child("headers"),
				"must map names such as X-Tenant to values of one line each"))
		}
	}
	return errs
}
