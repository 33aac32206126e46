package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/docker/docker/api/types/events"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// eventOverlap is how far back a new stream starts. The engine answers before
// it subscribes, and would otherwise lose what happens in between.
const eventOverlap = time.Second

// Events implements engine.Engine. It may begin with events from just before the call.
func (d *Engine) Events(ctx context.Context, opened func(), handle func(engine.Event)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	since := time.Now().Add(-eventOverlap)
	unanswered := time.AfterFunc(callTimeout, cancel)
	body, err := d.direct.get(ctx, target{route: "events", query: url.Values{
		"since":   {fmt.Sprintf("%d.%09d", since.Unix(), since.Nanosecond())},
		"filters": {`{"scope":{"swarm":true}}`},
	}})
	unanswered.Stop()
	if err != nil {
		return classify(err)
	}
	defer func() { _ = body.Close() }()

	opened()
	for stream := json.NewDecoder(body); ; {
		var message events.Message
		if err := stream.Decode(&message); err != nil {
			return classify(fmt.Errorf("the event stream ended: %w", err))
		}
		handle(engine.Event{
			Type:   engine.ObjectType(message.Type),
			Action: engine.EventAction(message.Action),
			ID:     message.Actor.ID,
			Name:   message.Actor.Attributes["name"],
		})
	}
}
