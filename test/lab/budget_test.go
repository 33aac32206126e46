package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/events"
)

// verdict is a test that only notes how it failed.
type verdict struct {
	testing.TB
	failure string
}

func (v *verdict) Errorf(format string, args ...any) { v.failure = fmt.Sprintf(format, args...) }

func TestWriteBudget(t *testing.T) {
	const budget = baseWrites + 2*requestWrites + 2*serviceWrites
	for _, c := range []struct {
		writes, allowed int
		failure         string
	}{
		{writes: budget},
		{writes: budget + 1, failure: "most are to stackop.status.shop"},
		{writes: budget + 1, allowed: 1},
	} {
		log, now := &writeLog{heard: map[write]int64{}}, int64(0)
		hear := func(kind events.Type, action events.Action, name string) {
			now += 10
			for manager := range int64(3) {
				at := now
				if action == events.ActionRemove {
					at += manager
				}
				log.add(events.Message{Type: kind, Action: action, TimeNano: at, Actor: events.Actor{
					ID: name, Attributes: map[string]string{"name": name},
				}})
			}
		}
		hear(events.ConfigEventType, events.ActionCreate, "shop-v1")
		hear(events.ServiceEventType, events.ActionCreate, "shop_web")
		hear(events.ServiceEventType, events.ActionUpdate, "shop_web")
		hear(events.ConfigEventType, events.ActionCreate, "shop.delete-1")
		hear(events.ServiceEventType, events.ActionRemove, "shop_web")
		hear(events.ConfigEventType, events.ActionUpdate, "stackop.status.blog")
		for range c.writes - 5 {
			hear(events.ConfigEventType, events.ActionUpdate, "stackop.status.shop")
		}

		v := &verdict{TB: t}
		s := &Stack{Name: "shop", t: v, extraWrites: &allowances{}}
		s.AllowWrites(c.allowed, "the test says so")
		s.checkWrites(log.of("shop"))
		if (v.failure == "") != (c.failure == "") || !strings.Contains(v.failure, c.failure) {
			t.Errorf("with %d writes and %d more allowed, got %q", c.writes, c.allowed, v.failure)
		}
	}
}
