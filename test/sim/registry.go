package sim

// This file has the registry of the followed images: the builds that it gains, and its faults.

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// build is one image of a followed service.
type build struct {
	image    release
	pushedAt time.Duration
	// withheld is set while no node can pull it.
	withheld bool
}

// build returns nil for an image that has not been pushed.
func (s *stack) build(image release) *build {
	if i := slices.IndexFunc(s.builds, func(b *build) bool { return b.image == image }); i >= 0 {
		return s.builds[i]
	}
	return nil
}

func (s *stack) isWithheld(image string) bool {
	return slices.ContainsFunc(s.builds, func(b *build) bool { return b.withheld && b.image.String() == image })
}

// publishOnce leaves alone a tag that has been pushed, and may have moved since.
func (s *stack) publishOnce(image release) {
	if s.build(image) == nil {
		s.publish(image)
	}
}

func (s *stack) publish(image release) (digest string) {
	digest = s.swarm.Push(s.story.image(image.line()), append(s.story.env(image), "BUILD="+strconv.Itoa(image.newer))...)
	s.story.laterBuilds[digest] = image.newer
	s.builds = append(s.builds, &build{image: image, pushedAt: s.now})
	return digest
}

// builder is the pipeline that pushes a stack's images, with no manifest to go with them.
type builder struct {
	*stack
	random random
	// unused are the tags that it has yet to push, in order.
	unused []int
}

func (w *world) addBuilders() {
	for position, s := range w.stacks {
		b := &builder{stack: s, random: newRandom(w.options.Seed, registryStream.of(position))}
		b.unused = pick(b.random, []int{5, 6, 7, 8}, []int{5, 7, 6, 8}, []int{6, firstOutOfRange, 7, 8})
		if position == 0 {
			w.allowSome(b.random, registryFaults)
		}
		w.after(b.random.between(2*time.Second, 20*time.Second), b.act)
	}
}

// act pushes an image now and then, until the faults stop.
func (b *builder) act() {
	if b.faults[RemovedObject] && b.random.percent(30) {
		if config, err := b.swarm.Config(context.Background(), store.FollowName(b.name)); err == nil {
			b.removeConfig(config)
		}
	}
	if len(b.unused) == 0 || b.faultsStopped {
		return
	}
	service := pick(b.random, web, web, api)
	if !b.story.follows(service) {
		service = web
	}
	if image, found := b.next(service); found {
		b.push(image)
	}
	b.unused = b.unused[1:]
	b.after(b.random.between(0, pick(b.random, 3*time.Second, 25*time.Second, 40*time.Second)), b.act)
}

// next is a new tag, or another build of the one in the newest manifest.
func (b *builder) next(service string) (image release, found bool) {
	if b.story.mode == byVersion {
		return release{service: service, number: b.unused[0]}, true
	}
	newest := b.judge.newest()
	if newest == nil {
		return image, false
	}
	image, _ = newest.file.release(service)
	for b.build(image) != nil {
		image.newer++
	}
	return image, image.newer > 0
}

func (b *builder) push(image release) {
	if b.random.percent(35) {
		b.story.flaws[image] = pick(b.random, crashes, crashesLater, unhealthy)
	}
	delay := b.random.between(time.Second, 25*time.Second)
	if b.story.mode == byVersion && b.injects(EarlyTag, 40) {
		b.logf("ci", "lists %s, which has no manifest yet", b.story.image(image))
		b.swarm.Tag(b.story.image(image), "sha256:"+strings.Repeat("0", 64))
		b.afterPending(delay, func() { b.pushNow(image) })
		return
	}
	digest := b.pushNow(image)
	if b.injects(MissingLayer, 40) {
		b.withhold(image, digest, true)
		b.judge.excuses.open(Unpullable, image.String())
		b.afterPending(2*delay, func() { b.withhold(image, digest, false) })
	}
}

func (b *builder) pushNow(image release) (digest string) {
	digest = b.publish(image)
	b.logf("ci", "pushes %s of %s as %.13s: %q", image, b.name, digest, b.story.flaws[image])
	return digest
}

func (b *builder) withhold(image release, digest string, withheld bool) {
	b.logf("ci", "has left out a layer of %s of %s: %t", image, b.name, withheld)
	b.swarm.Withhold(digest, withheld)
	b.build(image).withheld = withheld
}

// registryClient is the registry as one controller reaches it, apart from its engine.
type registryClient struct{ *process }

var errLookup = engine.NewError(engine.ErrUnknownOutcome, "503 Service Unavailable")

// lookUp holds an answer up after it was given, so that it can be out of date.
func lookUp[T any](c registryClient, ask func() (T, error)) (T, error) {
	var none T
	c.wait(c.latency())
	answer, err := ask()
	c.wait(c.latency())
	if c.dead || c.world.injects(FailedLookup, 10) {
		return none, errLookup
	}
	return answer, err
}

func (c registryClient) TagDigest(ctx context.Context, reference, auth string) (string, error) {
	return lookUp(c, func() (string, error) { return c.world.swarm.TagDigest(ctx, reference, auth) })
}

func (c registryClient) ListTags(ctx context.Context, repository, auth string) ([]string, error) {
	return lookUp(c, func() ([]string, error) {
		tags, err := c.world.swarm.ListTags(ctx, repository, auth)
		if len(tags) > 1 && c.world.injects(StaleTags, 20) {
			tags = tags[:1+c.world.callRandom.IntN(len(tags)-1)]
			c.world.logf(c.id, "is told that %s has only %v", repository, tags)
		}
		return tags, err
	})
}
