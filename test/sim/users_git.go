package sim

// This file has what people do with Sources and their repositories, besides committing a story's manifests.

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/docker/docker/api/types/swarm"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
)

// brokenFile is not even YAML.
var brokenFile = &stackFile{invalid: true, text: []byte("services: [\n")}

type gitUsers struct {
	*world
	random, faultRandom random
	made                int
}

// addSources gives all the stacks to one Source. Now and then a second comes to name the first stack too.
func (w *world) addSources() {
	u := &gitUsers{
		world: w, random: newRandom(w.options.Seed, gitUserStream), faultRandom: newRandom(w.options.Seed, gitFaultStream),
	}
	w.gitUsers = u
	w.allowSome(u.faultRandom, gitFaults)
	first := w.addSource("infra", w.stacks, u.random)
	w.afterPending(u.random.between(0, 3*time.Second), func() { u.store(first, false) })
	if u.random.percent(25) {
		second := w.addSource("rival", w.stacks[:1], u.random)
		w.afterPending(u.random.between(0, pick(u.random, 3*time.Second, 30*time.Second)), func() {
			u.commitAny(second, w.stacks[0])
			u.store(second, false)
		})
	}
	w.after(u.random.between(3*time.Second, 20*time.Second), u.act)
	w.after(time.Second, u.injectPeriodically)
}

// act does something now and then, until the faults stop.
func (u *gitUsers) act() {
	if u.faultsStopped {
		return
	}
	u.actAtRandom(pick(u.random, u.sources[0], pick(u.random, u.sources...)))
	u.after(u.random.between(0, pick(u.random, time.Second, 12*time.Second, 25*time.Second)), u.act)
}

func (u *gitUsers) actAtRandom(s *source) {
	stack, away := pick(u.random, s.stacks...), u.random.between(0, pick(u.random, 3*time.Second, 40*time.Second))
	switch u.random.IntN(14) {
	case 0, 1:
		s.push("change the README", nil)
	case 2:
		u.replaceFor(away, s, stack, brokenFile)
	case 3:
		u.replaceFor(away, s, stack, nil)
	case 4:
		u.revert(s)
	case 5:
		s.forcePush(s.tips[max(len(s.tips)-2-u.random.IntN(2), 0)].commit)
	case 6:
		u.commitAny(s, stack)
	case 7, 8:
		stack.users.store(pick(u.random, stack.story.files...))
	case 9:
		u.sync(s, nil)
	case 10:
		u.sync(s, stack)
	case 11, 12:
		u.store(s, true)
		u.mayResume(s, away)
	default:
		u.remove(s)
		u.mayResume(s, away)
	}
}

func (u *gitUsers) commitFile(s *source, stack *stack, f *stackFile) {
	subject := "remove " + stack.name
	if f != nil {
		stack.push(f)
		subject = fmt.Sprintf("give %s %s", stack.name, f)
	}
	s.push(subject, map[string]*stackFile{stack.name: f})
	// A forge's webhook becomes a Sync.
	if u.random.percent(20) {
		u.sync(s, nil)
	}
}

func (u *gitUsers) commitAny(s *source, stack *stack) {
	u.commitFile(s, stack, pick(u.random, stack.story.files...))
}

// replaceFor mostly brings the stack's file back, unless someone has committed another meanwhile.
func (u *gitUsers) replaceFor(d time.Duration, s *source, stack *stack, f *stackFile) {
	was := s.tip().files[stack.name]
	u.commitFile(s, stack, f)
	if u.random.percent(80) {
		u.afterPending(d, func() {
			if s.tip().files[stack.name] == f {
				u.commitFile(s, stack, was)
			}
		})
	}
}

func (u *gitUsers) revert(s *source) {
	before := s.tips[max(len(s.tips)-2, 0)]
	changes := maps.Clone(s.tip().files)
	for name := range changes {
		changes[name] = before.files[name]
	}
	s.push(fmt.Sprintf("go back to the files of %.7s", before.hash), changes)
}

func (u *gitUsers) mayResume(s *source, after time.Duration) {
	if u.random.percent(85) {
		u.afterPending(after, func() { u.store(s, false) })
	}
}

func (u *gitUsers) store(s *source, suspend bool) {
	if !suspend {
		s.excuses.close(s.name, UnseenSuspend)
	}
	id, name := u.create(s, "source", s.manifest(suspend))
	s.change(func() { s.configs = append(s.configs, &sourceConfig{id: id, suspend: suspend}) })
	u.logf("user", "stores %s: suspend=%t", name, suspend)
}

func (u *gitUsers) remove(s *source) {
	for _, config := range s.existing() {
		u.removeConfig(config)
	}
}

func (u *gitUsers) sync(s *source, resubmit *stack) {
	request := sourceapi.SyncSpec{Source: s.name}
	if resubmit != nil {
		request.Resubmit = []string{resubmit.name}
	}
	id, name := u.create(s, "sync", manifest.EncodeSync(request))
	s.syncs = append(s.syncs, &syncRequest{id: id, name: name, resubmit: resubmit})
	u.logf("user", "stores %s: resubmit=%v", name, request.Resubmit)
}

func (u *gitUsers) create(s *source, prefix string, data []byte) (id, name string) {
	u.made++
	name = fmt.Sprintf("%s.%s-%d", s.name, prefix, u.made)
	u.sourceOf[name] = s
	config := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name}, Data: data}
	return must(u.swarm.CreateConfig(context.Background(), config)), name
}

// restore leaves only the first Source, and has it at work.
func (u *gitUsers) restore() {
	for _, s := range u.sources[1:] {
		u.remove(s)
	}
	if !u.sources[0].isActive() {
		u.store(u.sources[0], false)
	}
}

// injectPeriodically tries one of the faults that last for a while.
func (u *gitUsers) injectPeriodically() {
	if u.faultsStopped {
		return
	}
	u.after(u.faultRandom.between(0, 20*time.Second), u.injectPeriodically)
	f, d := pick(u.faultRandom, GitDown, DeadForge, RemovedObject), u.faultRandom.between(time.Second, 40*time.Second)
	s := pick(u.faultRandom, u.sources...)
	switch configs := s.existing(); {
	case !u.faults[f] || (f == RemovedObject && len(configs) == 0):
		return
	case f == RemovedObject:
		u.removeConfig(pick(u.faultRandom, configs...))
		u.afterPending(d/4, func() { u.store(s, false) })
	case f == GitDown:
		u.logf("git", "is down for %s", d)
		u.gitDownUntil = max(u.gitDownUntil, u.now+d)
	default:
		u.logf("forge", "is dead for %s", d)
		u.forgeDeadUntil = max(u.forgeDeadUntil, u.now+d)
	}
	u.report.Faults[string(f)]++
	u.afterPending(d, func() {})
}
