package view

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
	"github.com/stackop/stackop/internal/web/steer"
)

// Confirm shows what a request would do, and asks for it.
type Confirm struct {
	steer.Preview
	// Title also labels the button. Subject is the stack or the Source, whose view is at Back.
	Title, Subject, Back string
	// Path is where the form goes, with Hidden and what the person chooses.
	Path   string
	Hidden url.Values
	// Seen says what the person was looking at.
	Seen string
	// Action is nil for a Sync.
	Action *steer.ActionPreview
	// Harsh is set for a request that stops or replaces what runs.
	Harsh bool
	By    store.Provenance
	// NotStored is set if the person has confirmed another preview than this one.
	NotStored bool
}

func (Confirm) template() string { return "confirm" }

// ConfirmAction is the form for an action.
func ConfirmAction(p steer.ActionPreview) Confirm {
	form := Confirm{
		Preview: p.Preview, Action: &p, Title: actionTitle(p.Request), Subject: p.Stack, Back: StackPath(p.Stack),
		Path: StackPath(p.Stack) + "/actions/" + string(p.Verb), Hidden: url.Values{"seen": {strconv.Itoa(p.Seen)}},
		Seen:  fmt.Sprintf("revision %d of %s", p.Seen, p.Stack),
		Harsh: p.Verb == v1alpha1.VerbAbort || p.Verb == v1alpha1.VerbRollback,
	}
	if p.Verb == v1alpha1.VerbScale {
		form.Hidden.Set("service", p.Service)
	}
	return form
}

func actionTitle(r steer.Request) string {
	service := cmp.Or(r.Service, "every service")
	switch r.Verb {
	case v1alpha1.VerbPromote:
		return fmt.Sprint("Promote revision ", r.Seen)
	case v1alpha1.VerbAbort:
		return fmt.Sprint("Abort revision ", r.Seen)
	case v1alpha1.VerbRetry:
		return fmt.Sprint("Retry revision ", r.Seen)
	case v1alpha1.VerbRollback:
		return "Roll back" + text.When(r.Revision > 0, fmt.Sprint(" to revision ", r.Revision))
	case v1alpha1.VerbHold:
		return "Hold " + service
	case v1alpha1.VerbRelease:
		return "Release " + service
	default:
		if r.Replicas != nil {
			return fmt.Sprintf("Scale %s to %d", service, *r.Replicas)
		}
		return "Scale " + service + text.When(r.Reset, " to the manifest's count")
	}
}

// ConfirmSync is the form for a Sync.
func ConfirmSync(request steer.SyncRequest, p steer.Preview) Confirm {
	commit := text.When(request.Seen != "", "commit "+text.Commit(request.Seen)+" of ")
	return Confirm{
		Preview: p, Title: "Sync " + request.Source, Subject: request.Source, Back: SourcePath(request.Source),
		Path:   SourcePath(request.Source) + "/sync",
		Hidden: url.Values{"seen": {request.Seen}, "resubmit": request.Resubmit},
		Seen:   commit + "the Source " + request.Source,
		Harsh:  len(request.Resubmit) > 0,
	}
}
