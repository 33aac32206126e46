package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// labelOfTool is another tool's label, which we must keep. handEdit is a variable, which we must take away.
	labelOfTool = "example.tool"
	handEdit    = "HOTFIX=1"
)

// users are the people and the other tools. They reach the swarm with no faults.
type users struct {
	*stack
	random random
	// unsent are the story's manifests that have not been stored.
	unsent   []*stackFile
	made     int
	finished bool
	// onCall is nil in a run with no incident.
	onCall *onCall
}

// act stores the next manifest or does something else, and goes on until no manifest is left.
func (u *users) act() {
	if len(u.unsent) == len(u.story.files) || u.random.percent(50) {
		if len(u.unsent) == 0 {
			u.finished = true
			u.stopFaults()
			return
		}
		u.storeNext()
	} else {
		u.actAtRandom()
	}
	// Some come close together, and most leave a rollout time to get somewhere.
	u.after(u.random.between(0, pick(u.random, time.Second, 12*time.Second, 25*time.Second)), u.act)
}

func (u *users) storeNext() {
	if len(u.unsent) > 0 {
		u.deploy(u.unsent[0])
		u.unsent = u.unsent[1:]
	}
}

func (u *users) actAtRandom() {
	service := pick(u.random, u.story.final.releases...).service
	if _, renamed := u.swarm.Service(u.fullName(pg)); renamed && service == db && u.callRandom.percent(50) {
		service = pg
	}
	switch u.random.IntN(12) {
	case 0, 1:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
	case 2:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRetry})
	case 3:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Revision: u.random.IntN(4)})
	case 4, 5:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback})
	case 6:
		u.hold(service)
	case 7:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
	case 8:
		u.removeOne(u.random, v1alpha1.KindStack)
	case 9:
		u.editByHand(service)
	case 10:
		u.labelAsTool(service)
	default:
		if u.callRandom.percent(50) {
			u.labelAsTool(service)
		} else {
			u.removeByHand(service)
		}
	}
}

// hold holds a service or all of them for a while, and may fix that service by hand meanwhile.
func (u *users) hold(service string) {
	held, length := pick(u.random, service, ""), u.random.between(0, 20*time.Second)
	u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbHold, Service: held})
	if u.random.percent(50) {
		u.afterPending(length/3, func() { u.editByHand(service) })
	}
	u.afterPending(length, func() { u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease, Service: held}) })
}

// unblock does what the stack is waiting for a person to do.
func (u *users) unblock() {
	switch status := u.judge.status; {
	case status == nil || !u.judge.quietFor(time.Second):
	case len(status.Held) > 0:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRelease})
	case status.Phase == v1alpha1.PhaseAwaitingPromotion:
		u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote})
	}
}

// actSoon may have the users change their minds within a few seconds.
func (u *users) actSoon() {
	if !u.callRandom.percent(60) {
		return
	}
	u.afterPending(u.callRandom.between(0, 3*time.Second), func() {
		switch u.callRandom.IntN(6) {
		case 0, 1, 2:
			u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbAbort})
		case 3, 4:
			u.storeNext()
		default:
			u.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbDelete})
		}
	})
}

// causeConflict moves the version of the object that w is about to write.
func (u *users) causeConflict(w *write) {
	if w.kind == engine.TypeService {
		u.labelAsTool(u.serviceOf(w.name))
		return
	}
	config, err := u.swarm.Config(context.Background(), w.id)
	// A manifest or an action is left alone, as its version may still be its place in the order.
	kind := v1alpha1.Kind(config.Spec.Labels[v1alpha1.LabelKind])
	if err == nil && !slices.Contains([]v1alpha1.Kind{"", v1alpha1.KindStack, v1alpha1.KindAction}, kind) {
		u.logf("tool", "writes to %s", w.name)
		_ = u.swarm.LabelConfig(context.Background(), config, config.Spec.Labels)
	}
}

// deploy commits a manifest if the stack has a Source, and otherwise stores it.
func (u *users) deploy(f *stackFile) {
	if u.gitUsers == nil {
		u.store(f)
		return
	}
	u.gitUsers.commitFile(u.sources[0], u.stack, f)
}

func (u *users) store(f *stackFile) {
	u.push(f)
	config := u.create("manifest", f.text, u.onCall.labels())
	u.logf("user", "stores %s: %s %v", config.Spec.Name, f, config.Spec.Labels)
	u.judge.stored(newRevision(config, f))
}

func (s *stack) push(f *stackFile) {
	for _, r := range f.releases {
		switch {
		case s.story.flaws[r] == unpushed:
		case s.story.follows(r.service):
			s.publishOnce(r)
		case r.service == pg:
			s.swarm.Tag(s.story.image(r), s.swarm.Push(s.story.image(r.renamed()), s.story.env(r)...))
		default:
			s.swarm.Push(s.story.image(r), s.story.env(r)...)
		}
	}
}

func (u *users) request(action v1alpha1.ActionSpec) {
	action.Stack = u.name
	config := u.create(string(action.Verb), manifest.EncodeAction(action), nil)
	u.logf("user", "stores %s: %s", config.Spec.Name, must(json.Marshal(action)))
	u.judge.requested(config, action)
}

func (u *users) create(prefix string, data []byte, labels map[string]string) swarm.Config {
	u.made++
	name := u.name + "." + prefix + "-" + strconv.Itoa(u.made)
	u.owners[name] = u.stack
	config := swarm.ConfigSpec{Annotations: swarm.Annotations{Name: name, Labels: labels}, Data: data}
	must(u.swarm.CreateConfig(context.Background(), config))
	return must(u.swarm.Config(context.Background(), name))
}

func (u *users) editByHand(service string) {
	// An update of a database that is being replaced, or is slow to stop, would itself start two.
	if hasCanary(service) || (isDatabase(service) && !u.story.slow && u.judge.isSteady(service)) {
		u.update("user", service, "sets "+handEdit, func(spec *swarm.ServiceSpec) {
			if c := spec.TaskTemplate.ContainerSpec; !slices.Contains(c.Env, handEdit) {
				c.Env = append(c.Env, handEdit)
			}
			u.judge.editedByHand(service)
		})
	}
}

func (u *users) removeByHand(service string) {
	if live, exists := u.swarm.Service(u.fullName(service)); exists && !isOneShot(service) {
		u.logf("user", "removes %s", live.Spec.Name)
		u.judge.removedByHand(service)
		must(0, u.swarm.RemoveService(context.Background(), live.ID))
		u.judge.noteLostImages()
	}
}

// labelAsTool acts as another tool that labels services, and starts cron's runs.
func (u *users) labelAsTool(service string) {
	if service == migrate && u.story.jobMode {
		return // Any write would run it.
	}
	u.made++
	mark := strconv.Itoa(u.made)
	u.update("tool", service, "sets "+labelOfTool+"="+mark, func(spec *swarm.ServiceSpec) {
		spec.Labels[labelOfTool] = mark
		if service == cron && !u.judge.anyTask(func(t *task) bool { return t.release.service == cron && t.active() }) {
			spec.Mode.Replicated.Replicas = new(uint64(1))
			spec.TaskTemplate.ForceUpdate++
		}
	})
}

func (u *users) update(who, service, what string, change func(*swarm.ServiceSpec)) {
	services := must(u.swarm.Services(context.Background(), engine.Filter{NamePrefixes: []string{u.fullName(service)}}))
	i := slices.IndexFunc(services, func(s swarm.Service) bool { return s.Spec.Name == u.fullName(service) })
	if i < 0 {
		return
	}
	live := services[i]
	change(&live.Spec)
	u.logf(who, "%s on %s", what, live.Spec.Name)
	must(0, u.swarm.UpdateService(context.Background(), live.ID, live.Version, live.Spec, ""))
}

// must is for the harness's own calls to the model, which cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("sim: %w", err))
	}
	return value
}
