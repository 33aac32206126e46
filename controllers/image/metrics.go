package image

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/store"
)

// The results of a lookup.
const (
	resultOK       = "ok"
	resultNotFound = "not_found"
	resultRefused  = "refused"
	resultNoAnswer = "no_answer"
)

type metrics struct {
	lookups *prometheus.CounterVec
	// failing has a series only for the stacks whose images this replica follows.
	failing *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	m := &metrics{
		lookups: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "stackop_image_lookups_total", Help: "Questions to registries about followed images, by result.",
		}, []string{"result"}),
		failing: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "stackop_followed_images_failing", Help: "Followed images whose registry fails.",
		}, []string{"stack"}),
	}
	// A counter that is born at 1 shows no increase.
	for _, result := range []string{resultOK, resultNotFound, resultRefused, resultNoAnswer} {
		m.lookups.WithLabelValues(result)
	}
	return m
}

func (m *metrics) countLookup(err error) {
	result := resultNoAnswer
	switch {
	case err == nil:
		result = resultOK
	case errors.Is(err, engine.ErrNotFound):
		result = resultNotFound
	case errors.Is(err, engine.ErrRefused):
		result = resultRefused
	}
	m.lookups.WithLabelValues(result).Inc()
}

func (m *metrics) observe(stack string, state store.FollowState) {
	if len(state.Images) == 0 {
		m.forget(stack)
		return
	}
	failing := 0
	for _, image := range state.Images {
		if image.Error != "" {
			failing++
		}
	}
	m.failing.WithLabelValues(stack).Set(float64(failing))
}

func (m *metrics) forget(stack string) { m.failing.DeleteLabelValues(stack) }
