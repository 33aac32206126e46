package sim

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	soak     = 6 * time.Second
	deadline = 30 * time.Second
	grace    = 7 * time.Second
	// proxyDelay is how long the proxy takes to notice that a canary has left it.
	proxyDelay = 4 * time.Second
	stepSoak   = soak / 2
	bake       = 15 * time.Second
	// relapseAfter is longer than an Isolated canary is on trial, and than Swarm monitors a new task.
	relapseAfter = 14 * time.Second
)

const historyLimit = 2

// finalNumber is that of every release in a story's final manifest.
const finalNumber = 9

// stepWeights are the percentages of a story with steps.
var stepWeights = []int{10, 50}

// traffic is what web's canary gets of the proxy's requests.
type traffic string

const (
	isolated traffic = "isolated"
	shared   traffic = "shared"
	stepped  traffic = "stepped"
	// switched is all of them, under BlueGreen.
	switched traffic = "switched"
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
	// relapses crashes so late that only a bake may see it.
	relapses flaw = "relapse"
)

// release is one version of one service. Its number is its image's tag.
type release struct {
	service string
	number  int
	// newer is the image that following has put in place of that one, or 0: a higher tag, or a later build of the tag.
	newer int
}

func (r release) String() string {
	if r.newer != 0 {
		return r.line().String() + ">" + strconv.Itoa(r.newer)
	}
	return r.service + ":" + strconv.Itoa(r.number)
}

// line is the release as a manifest gives it.
func (r release) line() release { return release{service: r.service, number: r.number} }

// image is the stack's own. Passes that look up one image wait for each other on a channel, which a coroutine cannot.
func (s *story) image(r release) string { return "registry.test/" + s.name + "/" + r.String() }

// parseRelease reads an image's tag. It gives the zero value for an image that is not a service's.
func parseRelease(image string) release {
	reference, _, _ := strings.Cut(image, "@")
	service, tag, _ := strings.Cut(path.Base(reference), ":")
	if number, err := strconv.Atoi(tag); err == nil {
		return release{service: service, number: number}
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

// equals takes nil for no file.
func (f *stackFile) equals(other *stackFile) bool {
	return f == other || (f != nil && other != nil && bytes.Equal(f.text, other.text))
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
	// bakes is set if web does.
	bakes bool
	exclusive
	following

	flaws map[release]flaw
	// laterBuilds numbers the digests that tags were moved to.
	laterBuilds map[string]int
	files       []*stackFile
	// final is a sound manifest in which everything is new.
	final *stackFile
	// mixed are the manifests that rollbacks of only the images have made.
	mixed []*stackFile
}

func newStory(number uint64, position int, with Features) *story {
	rng := newRandom(number, storyStream.of(position))
	s := &story{
		name: stackNames[position], flaws: map[release]flaw{}, laterBuilds: map[string]int{},
		ordered: rng.percent(40), jobMode: rng.percent(50), checked: rng.percent(25), prune: rng.percent(70),
	}
	s.adopts = newRandom(number, adoptionStream.of(position)).percent(15)
	routing := newRandom(number, trafficStream.of(position))
	s.traffic, s.reroutes = pick(routing, isolated, shared, stepped), routing.percent(40)
	s.retries = rng.IntN(2)
	moves := newRandom(number, exclusiveStream.of(position))
	s.exclusive = newExclusive(moves, position)
	if s.bakes = with.Bake; with.BlueGreen {
		s.traffic = switched
	}
	if with.Follow {
		s.following = newFollowing(newRandom(number, followStream.of(position)))
	}
	services := []string{web}
	for _, service := range []string{api, db, migrate, cron} {
		if rng.percent(40) {
			services = append(services, service)
		}
	}
	everything := func(number int) *stackFile {
		first := &stackFile{replicas: 1}
		for _, service := range services {
			first.releases = append(first.releases, release{service: service, number: number})
		}
		s.assignPorts(moves, first, number)
		return first
	}
	s.files, s.final = []*stackFile{everything(1)}, everything(finalNumber)
	for number := range 2 + rng.IntN(2) {
		s.files = append(s.files, s.revise(rng, moves, number+2))
	}
	for _, file := range s.allFiles() {
		file.text = s.render(file)
	}
	return s
}

func (s *story) allFiles() []*stackFile { return append(slices.Clone(s.files), s.final) }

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
		next.releases = append(next.releases, release{service: api, number: number})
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
	case service == web && s.bakes && rng.percent(60):
		return relapses
	case hasCanary(service):
		return pick(rng, crashes, crashesLater, unhealthy, unpushed)
	default:
		return crashes
	}
}

// env is what a release's image sets, and so how it behaves.
func (s *story) env(r release) []string {
	switch mode := string(s.flawOf(r)); {
	case mode == string(relapses):
		return []string{"MODE=" + string(crashesLater), "AFTER=" + relapseAfter.String()}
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
