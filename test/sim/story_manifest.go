package sim

// This file writes a story's manifests, and knows them again.

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/stackop/stackop/api/v1alpha1"
)

func (s *story) render(f *stackFile) []byte {
	promote := "Auto"
	if f.manual {
		promote = "Manual"
	}
	text := fmt.Appendf(nil, `apiVersion: stackop.swarm/v1alpha1
kind: Stack
metadata: {name: %s}
spec:
  prune: %t
  adopt: %t
  historyLimit: %d
  rollout: {soak: %s, deadline: %s, promote: %s, retries: %d}
  compose:
    volumes: {data: {}}
    configs: {site: {content: site of %s}}
    services:
`, s.name, s.prune, s.adopts, historyLimit, soak, deadline, promote, s.retries, f.releases[0])
	for _, r := range f.releases {
		text = fmt.Appendf(text, "      %s:\n        image: %s\n        stop_grace_period: %s\n",
			r.service, s.image(r), s.graceOf(r.service))
		for _, line := range slices.Concat(s.settings(f, r.service), s.portSettings(r), s.extension(r)) {
			text = fmt.Appendf(text, "        %s\n", line)
		}
	}
	if f.invalid {
		text = append(text, "  rolout: {}\n"...)
	}
	return text
}

func (s *story) settings(f *stackFile, service string) (lines []string) {
	if others := s.dependencies(f, service); len(others) > 0 {
		lines = append(lines, "depends_on: ["+strings.Join(others, ", ")+"]")
	}
	if hasCanary(service) {
		lines = append(lines, "healthcheck: {test: [CMD, /probe], interval: 1s, retries: 2}")
	}
	switch {
	case service == web:
		lines = append(lines, "configs: [site]",
			fmt.Sprintf("deploy: {replicas: %d, labels: {%s}}", f.replicas, s.proxyLabels(f)))
	case service == api && s.global:
		lines = append(lines, "deploy: {mode: global}")
	case isDatabase(service):
		lines = append(lines, "volumes: [data:/data]")
	case service == migrate && s.jobMode:
		lines = append(lines, "deploy: {mode: replicated-job, restart_policy: {condition: none}}")
	case service == migrate:
		lines = append(lines, "deploy: {restart_policy: {condition: none}}")
	case service == cron:
		lines = append(lines, "deploy: {replicas: 0, restart_policy: {condition: none}}")
	}
	return lines
}

// extension has a service's x-stackop, and what goes with it.
func (s *story) extension(r release) (lines []string) {
	var fields []string
	if r.service == web {
		fields = append(fields, "rollout: {"+strings.Join(s.webRollout(), ", ")+"}")
	}
	if s.follows(r.service) {
		fields = append(fields, s.followSetting())
		lines = append(lines, fmt.Sprintf("environment: [%s%d]", lineVariable, r.number))
	}
	if len(fields) > 0 {
		lines = append(lines, "x-stackop: {"+strings.Join(fields, ", ")+"}")
	}
	return lines
}

func (s *story) proxyLabels(f *stackFile) string {
	route := 0
	if r, _ := f.release(web); s.reroutes {
		route = r.number % 2
	}
	return fmt.Sprintf(`%s: "Host('site%d')", %s: "8080", %s: "100"`, labelRule, route, labelPort, labelWeight)
}

func (s *story) webRollout() (settings []string) {
	if s.checked {
		settings = append(settings, "checks: [{http: {port: 8080}}]")
	}
	if s.bakes {
		settings = append(settings, "bake: "+bake.String())
	}
	switch s.traffic {
	case switched:
		settings = append(settings, "strategy: BlueGreen", "proxyDelay: "+proxyDelay.String())
	case shared:
		settings = append(settings, "traffic: Shared", "proxyDelay: "+proxyDelay.String())
	case stepped:
		settings = append(settings, "proxyDelay: "+proxyDelay.String(),
			fmt.Sprintf("steps: [{weight: %d, soak: %s}, {weight: %d, soak: %[2]s}]",
				stepWeights[0], stepSoak, stepWeights[1]))
	default:
	}
	return settings
}

// fileOf finds the file that a revision was made of. A Source stores it in other words than the story's.
func (s *story) fileOf(data []byte, labels map[string]string) *stackFile {
	files := append(s.allFiles(), s.mixed...)
	if i := slices.IndexFunc(files, func(f *stackFile) bool { return bytes.Equal(f.text, data) }); i >= 0 {
		return files[i]
	}
	read := readFile(data)
	if labels[v1alpha1.LabelImagesOnly] != "" {
		s.mixed = append(s.mixed, read)
		return read
	}
	for _, f := range s.allFiles() {
		differs := slices.ContainsFunc(f.releases, func(r release) bool { return !read.has(r) })
		if !differs && !f.invalid && len(f.releases) == len(read.releases) && f.replicas == read.replicas && f.manual == read.manual {
			return f
		}
	}
	panic("sim: no file of the story gives this manifest:\n" + string(data))
}

func readFile(data []byte) *stackFile {
	var stored struct {
		Spec struct {
			Rollout struct{ Promote v1alpha1.Promotion }
			Compose struct {
				Services map[string]struct {
					Image  string
					Deploy struct{ Replicas int }
				}
			}
		}
	}
	must(0, yaml.Unmarshal(data, &stored))
	services := stored.Spec.Compose.Services
	f := &stackFile{replicas: services[web].Deploy.Replicas, manual: stored.Spec.Rollout.Promote == v1alpha1.PromoteManual, text: data}
	for _, service := range allServices {
		if image := services[service].Image; image != "" {
			f.releases = append(f.releases, parseRelease(image))
		}
	}
	return f
}
