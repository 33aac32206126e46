package stack_test

import (
	"testing"

	"github.com/stackop/stackop/api/v1alpha1"
)

const previewLabel = "traefik.http.routers.web-stackop-preview.rule"

func TestStatusSaysHowToReachAPreview(t *testing.T) {
	const settings = "promote: Manual, preview: {ports: ['18080:8080'], header: X-Canary, host: next.example}"
	w := newWorld(t)
	w.deploy(proxied, "1", settings, "a")
	w.says(w.notesOn(proxied, "2", settings, "a"), "reached by port 18080/tcp, header X-Canary: 1, host next.example", "passes no proxy")

	revision := w.store(proxied, "2", settings, "a")
	revision.await(v1alpha1.PhaseAwaitingPromotion, "reach web by port 18080/tcp on any node, header X-Canary: 1, host next.example")
	if w.canaryInProxy() || w.canaryLabel(previewLabel) == "" {
		t.Error("an Isolated canary has the stable route, or lacks its own")
	}
	w.do(v1alpha1.VerbPromote)
	revision.await(v1alpha1.PhaseReady)
}

func TestPreviewIsGoneBeforeAPromotionThatAddsALogin(t *testing.T) {
	const settings, login = "preview: {header: X-Canary}", "traefik.http.routers.web.middlewares"
	w := newWorld(t)
	w.deploy(proxied, "1", settings, "a")
	w.store(proxied+"\n        "+login+": login@file", "2", settings, "a")
	w.until("the preview", func() bool { return w.canaryLabel(previewLabel) != "" })
	w.until("the login", func() bool { return w.stableLabel(login) != "" })
	if w.canaryLabel(previewLabel) != "" {
		t.Error("the preview still leads past it")
	}
}

func TestPreviewPortIsCheckedBeforehandAndGivenUpAfterwards(t *testing.T) {
	const file = `services: {web: {image: "app:$1", ports: [$2], x-stackop: {rollout: {preview: {ports: [$3]}}}}}`
	w := newWorld(t)
	w.deploy(file, "1", "'80:80'", "")
	w.store(file, "2", "'81:80'", "'80:80'").await(v1alpha1.PhaseFailed, "its preview port 80/tcp is already in use by service shop_web")

	w.store(file, "crash", "'80:80'", "'82:80'").await(v1alpha1.PhaseFailed, "canary task failed")
	if canary, _ := w.Service("shop_web-canary"); len(canary.Spec.EndpointSpec.Ports) > 0 {
		t.Error("the stopped canary keeps its port")
	}

	w.store(file, "2", "'80:80'", "'82:80'")
	w.awaitSoak()
	w.store(`services: {web: {image: "app:1", ports: ['80:80']}, api: {image: "app:1", ports: ['82:80']}}`).await(v1alpha1.PhaseReady)
}
