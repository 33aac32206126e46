package stack_test

import (
	"testing"
	"time"

	"github.com/stackop/stackop/api/v1alpha1"
)

// In each of these someone removes one of our configs at a bad moment.

func TestPuttingBackKeepsLabelsOfARecordThatWasLost(t *testing.T) {
	const file = `
	services:
	  web: {image: "app:$1", deploy: {labels: {route: shop}}}
	  front: {image: "app:$2", depends_on: [web]}`
	w := newWorld(t)
	w.deploy(file, "1", "1")
	w.removeAll(v1alpha1.KindStack, v1alpha1.KindRecord)
	w.pass(time.Minute)

	w.store(file, "2", "crash").await(v1alpha1.PhaseFailed, "Put back: web")
	if w.stableLabel("route") != "shop" {
		t.Error("web has lost its label")
	}
}
