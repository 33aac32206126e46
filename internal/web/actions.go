package web

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/report/describe"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/web/steer"
	"github.com/stackop/stackop/internal/web/view"
)

// act shows what an action would do. A POST stores it, unless it would now do something else.
func (s *Server) act(x exchange) {
	request, ok := actionRequestOf(x)
	if !ok {
		x.problem(http.StatusNotFound, "The page has no such action", "A stack is deleted only from the command line.")
		return
	}
	var (
		id      string
		preview steer.ActionPreview
		err     error
	)
	if x.r.Method == http.MethodPost {
		id, preview, err = s.steerer.SubmitAction(x.r.Context(), request, x.r.PostFormValue("shown"), x.provenance())
	} else {
		preview, err = s.steerer.PreviewAction(x.r.Context(), request)
	}
	if id != "" {
		s.Log.Info("stored an action", "user", x.person.Name, "stack", request.Stack, "revision", request.Seen,
			"action", describe.Action(preview.ActionSpec))
		x.redirect(view.StackPath(request.Stack) + "?action=" + id)
		return
	}
	x.confirm(view.InStacks, view.ConfirmAction(preview), err)
}

func actionRequestOf(x exchange) (steer.Request, bool) {
	request := steer.Request{Seen: x.number("seen"), ActionSpec: v1alpha1.ActionSpec{
		Stack: x.r.PathValue("stack"), Verb: v1alpha1.Verb(x.r.PathValue("verb")), Revision: x.number("to"),
		Service: x.r.FormValue("service"),
		Reset:   x.flag("reset"), Now: x.flag("now"), ImagesOnly: x.flag("images-only"),
	}}
	if replicas, err := strconv.Atoi(x.r.FormValue("replicas")); err == nil && !request.Reset {
		request.Replicas = &replicas
	}
	return request, slices.Contains(steer.Verbs, request.Verb) && v1alpha1.IsSwarmName(request.Stack)
}

// sync is act for a Source.
func (s *Server) sync(x exchange) {
	request := steer.SyncRequest{Seen: x.r.FormValue("seen")}
	request.SyncSpec = sourceapi.SyncSpec{Source: x.r.PathValue("source"), Resubmit: x.r.Form["resubmit"]}
	var (
		id      string
		preview steer.Preview
		err     error
	)
	if x.r.Method == http.MethodPost {
		id, preview, err = s.steerer.SubmitSync(x.r.Context(), request, x.r.PostFormValue("shown"), x.provenance())
	} else {
		preview, err = s.steerer.PreviewSync(x.r.Context(), request)
	}
	if id != "" {
		s.Log.Info("stored a sync", "user", x.person.Name, "source", request.Source, "resubmit", request.Resubmit)
		x.redirect(view.SourcePath(request.Source) + "?sync=" + id)
		return
	}
	x.confirm(view.InSources, view.ConfirmSync(request, preview), err)
}

// provenance takes the name from the session, and never from the form.
func (x exchange) provenance() store.Provenance {
	return store.Provenance{Author: x.person.Name, Note: x.r.FormValue("note")}
}

// confirm shows a preview. After a POST, that means that nothing was stored.
func (x exchange) confirm(section view.Section, form view.Confirm, err error) {
	form.By, form.NotStored = x.provenance(), x.r.Method == http.MethodPost
	page := view.Page{Title: form.Title, Section: section, Body: form}
	switch {
	case errors.Is(err, steer.ErrNotFound):
		x.problem(http.StatusNotFound, "There is nothing to act on", "It may have been removed.")
	case err != nil:
		x.problem(http.StatusBadGateway, "The swarm did not answer", err.Error())
	case form.NotStored:
		x.render(http.StatusConflict, page)
	default:
		x.render(http.StatusOK, page)
	}
}
