package sim

import (
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// onCall is the person who deals with an incident, beside the other users and with no regard for them.
type onCall struct {
	*users
	dice    random
	follows bool
}

// count leaves room for a service with a host-mode port, even while a node is lost.
func (o *onCall) count() int {
	if o.story.publishes && o.story.hostMode {
		return 1 + o.dice.IntN(nodeCount-1)
	}
	return 1 + o.dice.IntN(4)
}

func (o *onCall) act() {
	if o.finished {
		return
	}
	// The database is left out of scaling, as two of it would share a volume at the person's own wish.
	stateless, anyService := pick(o.dice, web, web, web, api, migrate, cron), pick(o.dice, allServices...)
	switch o.dice.IntN(12) {
	case 0, 1, 2, 3:
		o.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: stateless, Replicas: new(o.count())})
	case 4:
		o.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbScale, Service: pick(o.dice, web, ""), Reset: true})
	case 5, 6, 7:
		o.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRestart, Service: pick(o.dice, anyService, web, "")})
	case 8:
		o.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbPromote, Now: true})
	case 9:
		o.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRetry, Now: true})
	default:
		// The rules tell a release's port and its line from its image, so those must stay together.
		imagesOnly := o.dice.percent(70) && !o.story.publishes && !o.follows
		o.request(v1alpha1.ActionSpec{Verb: v1alpha1.VerbRollback, Now: o.dice.percent(50), ImagesOnly: imagesOnly})
	}
	o.after(o.dice.between(0, pick(o.dice, time.Second, 15*time.Second, 30*time.Second)), o.act)
}

// labels are those of a manifest that a user stores. o may be nil.
func (o *onCall) labels() map[string]string {
	if o == nil || !o.dice.percent(30) {
		return nil
	}
	return map[string]string{v1alpha1.LabelNow: "true"}
}
