package sim

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/swarm"
)

const (
	soak     = 6 * time.Second
	deadline = 30 * time.Second
	grace    = 7 * time.Second
	// proxyDelay is how long the proxy takes to notice that a canary has left it.
	proxyDelay = 4 * time.Second
	stepSoak   = soak / 2
)

// stepWeights are the percentages of a story with steps.
var stepWeights = []int{10, 50}

// traffic is what web's canary gets of the proxy's requests.
type traffic string

const (
	isolated traffic = "isolated"
	shared   traffic = "shared"
	stepped  traffic = "stepped"
)

// The Traefik labels that the stories and the rules use.
const (
	labelEnable = "traefik.enable"
	labelRule   = "traefik.http.routers.web.rule"
	labelPort   = "traefik.http.services.web.loadbalancer.server.port"
	labelWeight = "traefik.http.services.web.loadbalancer.server.weight"
)

// The services that a stack may have.
const (
	web     = "web"     // gets a canary, and mounts a config that changes with it
	api     = "api"     // gets a canary, and may be dropped from the manifest
	db      = "db"      // is stateful
	pg      = "pg"      // is db under another name
	migrate = "migrate" // is a one-shot
	cron    = "cron"    // is a one-shot at 0 replicas, which another tool scales
)

var allServices = []string{web, api, db, pg, migrate, cron}

func hasCanary(service string) bool { return service == web || service == api }
func isOneShot(service string) bool { return service == migrate || service == cron }

// flaw is what is wrong with a release, as the probe's MODE.
type flaw string

const (
	sound        flaw = ""
	crashes      flaw = "crash"
	crashesLater flaw = "crash-later"
	unhealthy    flaw = "unhealthy"
	serves500s   flaw = "errors"
	unpushed     flaw = "unpushed"
)

// release is one version of one service. Its number is its image's tag.
type release struct {
	service string
	number  int
}

func (r release) String() string { return r.service + ":" + strconv.Itoa(r.number) }

// image is the stack's own. Passes that look up one image wait for each other on a channel, which a coroutine cannot.
func (s *story) image(r release) string { return "registry.test/" + s.name + "/" + r.String() }

// releaseOf reads a task's image. It gives the zero value for one that is not a service's.
func releaseOf(template *swarm.TaskSpec) release { return parseRelease(template.ContainerSpec.Image) }

func parseRelease(image string) release {
	reference, _, _ := strings.Cut(image, "@")
	service, tag, _ := strings.Cut(path.Base(reference), ":")
	if number, err := strconv.Atoi(tag); err == nil {
		return release{service, number}
	}
	return release{}
}

// stackFile is a manifest that a user may store.
type stackFile struct {
	releases []release
	// replicas is web's.
	replicas int
	manual   bool
	invalid  bool
	text     []byte
}

func (f *stackFile) has(r release) bool { return slices.Contains(f.releases, r) }

func (f *stackFile) release(service string) (release, bool) {
	i := slices.IndexFunc(f.releases, func(r release) bool { return r.service == service })
	if i < 0 {
		return release{}, false
	}
	return f.releases[i], true
}

func (f *stackFile) hasService(service string) bool {
	_, has := f.release(service)
	return has
}

func (f *stackFile) String() string {
	if f.invalid {
		return "an invalid manifest"
	}
	return fmt.Sprintf("%v replicas=%d manual=%t", f.releases, f.replicas, f.manual)
}

// story is one stack, and the manifests that its users will store, in order.
type story struct {
	name string
	// ordered makes web depend on api, and both on db. Otherwise there is one wave.
	ordered bool
	jobMode bool
	checked bool
	prune   bool
	// retries is how often a canary is replaced. With none, anything that is wrongly counted against it shows.
	retries int
	// adopts is set if `docker stack deploy` has deployed the first manifest already.
	adopts  bool
	traffic traffic
	// reroutes is set if every other release of web has another route.
	reroutes bool
	exclusive

	flaws map[release]flaw
	files []*stackFile
	// final is a sound manifest in which everything is new.
	final *stackFile
}

func newStory(number uint64, position int) *story {
	rng := newRandom(number, storyStream.of(position))
	s := &story{
		name: stackNames[position], flaws: map[release]flaw{},
		ordered: rng.percent(40), jobMode: rng.percent(50), checked: rng.percent(25), prune: rng.percent(70),
	}
	s.adopts = newRandom(number, adoptionStream.of(position)).percent(15)
	routing := newRandom(number, trafficStream.of(position))
	s.traffic, s.reroutes = pick(routing, isolated, shared, stepped), routing.percent(40)
	s.retries = rng.IntN(2)
	moves := newRandom(number, exclusiveStream.of(position))
	s.exclusive = newExclusive(moves, position)
	services := []string{web}
	for _, service := range []string{api, db, migrate, cron} {
		if rng.percent(40) {
			services = append(services, service)
		}
	}
	everything := func(number int) *stackFile {
		first := &stackFile{replicas: 1}
		for _, service := range services {
			first.releases = append(first.releases, release{service, number})
		}
		s.assignPorts(moves, first, number)
		return first
	}
	s.files, s.final = []*stackFile{everything(1)}, everything(9)
	for number := range 2 + rng.IntN(2) {
		s.files = append(s.files, s.revise(rng, moves, number+2))
	}
	for _, file := range append(slices.Clone(s.files), s.final) {
		file.text = s.render(file)
	}
	return s
}

// revise changes the newest manifest, or now and then goes back to an older one.
func (s *story) revise(rng, moves random, number int) *stackFile {
	if rng.percent(15) {
		return new(*pick(rng, s.files...))
	}
	last := s.files[len(s.files)-1]
	next := &stackFile{replicas: last.replicas, manual: rng.percent(15), invalid: rng.percent(7)}
	if rng.percent(20) {
		next.replicas = 3 - last.replicas
	}
	for _, r := range last.releases {
		switch {
		case r.service == api && rng.percent(15):
			continue
		case rng.percent(65):
			r.number = number
			if rng.percent(25) {
				s.flaws[r] = s.pickFlaw(rng, r.service)
			}
		}
		if isDatabase(r.service) && s.flaws[r] != sound {
			s.flaws[r.renamed()] = s.flaws[r]
		}
		if isDatabase(r.service) && s.renames && moves.percent(50) {
			r = r.renamed()
		}
		next.releases = append(next.releases, r)
	}
	if !last.hasService(api) && rng.percent(20) {
		next.releases = append(next.releases, release{api, number})
	}
	s.assignPorts(moves, next, number)
	return next
}

func (s *story) pickFlaw(rng random, service string) flaw {
	switch {
	case service == cron:
		return sound
	case service == web && s.checked && rng.percent(50):
		return serves500s
	case hasCanary(service):
		return pick(rng, crashes, crashesLater, unhealthy, unpushed)
	default:
		return crashes
	}
}

// env is what a release's image sets, and so how it behaves.
func (s *story) env(r release) []string {
	switch mode := string(s.flaws[r]); {
	case mode != "":
		return []string{"MODE=" + mode, "AFTER=3s"}
	case isOneShot(r.service):
		return []string{"MODE=job", "AFTER=2s"}
	case s.slow && isDatabase(r.service):
		return []string{"DRAIN=" + slowDrain.String()}
	default:
		return []string{"DRAIN=1s"}
	}
}

// dependencies lists what a service waits for, among those of f.
func (s *story) dependencies(f *stackFile, service string) []string {
	if !s.ordered {
		return nil
	}
	wanted := map[string][]string{web: {api, db, pg}, api: {db, pg}}[service]
	return slices.DeleteFunc(wanted, func(other string) bool { return !f.hasService(other) })
}

func (s *story) wave(f *stackFile, service string) int {
	wave := 1
	for _, other := range s.dependencies(f, service) {
		wave = max(wave, s.wave(f, other)+1)
	}
	return wave
}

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
  historyLimit: 2
  rollout: {soak: %s, deadline: %s, promote: %s, retries: %d}
  compose:
    volumes: {data: {}}
    configs: {site: {content: site of %s}}
    services:
`, s.name, s.prune, s.adopts, soak, deadline, promote, s.retries, f.releases[0])
	for _, r := range f.releases {
		text = fmt.Appendf(text, "      %s:\n        image: %s\n        stop_grace_period: %s\n",
			r.service, s.image(r), s.graceOf(r.service))
		for _, line := range append(s.settings(f, r.service), s.portSettings(r)...) {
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
			fmt.Sprintf("deploy: {replicas: %d, labels: {%s}}", f.replicas, s.proxyLabels(f)),
			"x-stackop: {rollout: {"+strings.Join(s.webRollout(), ", ")+"}}")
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
	switch s.traffic {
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
