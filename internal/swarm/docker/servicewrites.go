package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/text"
)

// These writes go around the client, which would turn docker.io/library/nginx
// into nginx:latest. To Swarm that is another spec, so every task would restart.

var _ engine.TaskCopier = (*Engine)(nil)

// serviceWrite is one create or update.
type serviceWrite struct {
	route string
	query url.Values
	spec  swarm.ServiceSpec
	auth  string
	// source, if set, reads the specs whose unknown fields are to be kept. Only a newer engine is asked.
	source func(ctx context.Context, apiVersion string) (now, before stored, err error)
}

// CreateService implements engine.Engine.
func (d *Engine) CreateService(ctx context.Context, spec swarm.ServiceSpec, auth string) (string, error) {
	return d.createService(ctx, serviceWrite{spec: spec, auth: auth})
}

// CreateServiceLike implements engine.TaskCopier.
func (d *Engine) CreateServiceLike(
	ctx context.Context, id string, spec swarm.ServiceSpec, auth string,
) (string, error) {
	source := func(ctx context.Context, apiVersion string) (now, before stored, err error) {
		service, err := d.readWhole(ctx, apiVersion, id)
		if errors.Is(classify(err), engine.ErrNotFound) {
			err = nil // A service that has just been removed has nothing to copy.
		}
		return service.now.only("TaskTemplate"), stored{}, err
	}
	return d.createService(ctx, serviceWrite{spec: spec, auth: auth, source: source})
}

func (d *Engine) createService(ctx context.Context, write serviceWrite) (string, error) {
	write.route = "services/create"
	return call(ctx, d, "CreateService", callTimeout, func(ctx context.Context) (string, error) {
		return d.writeService(ctx, write)
	})
}

// UpdateService implements engine.Engine.
func (d *Engine) UpdateService(
	ctx context.Context, id string, version swarm.Version, spec swarm.ServiceSpec, auth string,
) error {
	source := func(ctx context.Context, apiVersion string) (now, before stored, err error) {
		service, err := d.readWhole(ctx, apiVersion, id)
		// A stale read has another version's fields, and the engine would accept them under this one.
		if err == nil && service.version != version {
			err = engine.NewError(engine.ErrConflict, "update out of sequence")
		}
		return service.now, service.before, err
	}
	return callNoResult(ctx, d, "UpdateService", func(ctx context.Context) error {
		_, err := d.writeService(ctx, serviceWrite{
			route: "services/" + id + "/update", query: url.Values{"version": {version.String()}},
			spec: spec, auth: auth, source: source,
		})
		return err
	})
}

func (d *Engine) writeService(ctx context.Context, write serviceWrite) (id string, err error) {
	apiVersion, err := d.direct.newerVersion(ctx)
	if err != nil {
		return "", err
	}
	if apiVersion == "" || write.source == nil {
		return d.sendSpec(ctx, "", write, write.spec)
	}
	now, before, err := write.source(ctx, apiVersion)
	if err != nil {
		return "", err
	}
	spec, err := asObject(write.spec)
	if err != nil {
		return "", engine.WrapError(engine.ErrRefused, err.Error(), err)
	}
	var c carrier
	c.carryFields(spec, now, before)
	// An engine clears the fields that are newer than a request's version.
	id, err = d.sendSpec(ctx, apiVersion, write, spec)
	return id, explainRefusal(classify(err), c.kept)
}

// explainRefusal names the fields that were kept, because one of them can be the cause and no manifest shows it.
func explainRefusal(err error, kept []string) error {
	if !errors.Is(err, engine.ErrRefused) || len(kept) == 0 {
		return err
	}
	return engine.WrapError(engine.ErrRefused, fmt.Sprintf(
		"%s (stackop keeps the service's %s, which no manifest sets; `docker service update` changes that)",
		err, text.List(text.Distinct(kept))), err)
}

// sendSpec takes a ServiceSpec, or an object that has more. An empty apiVersion is the negotiated one.
func (d *Engine) sendSpec(ctx context.Context, apiVersion string, write serviceWrite, spec any) (string, error) {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return "", engine.WrapError(engine.ErrRefused, err.Error(), err)
	}
	body, err := d.direct.post(ctx, target{apiVersion, write.route, write.query}, encoded, write.auth)
	if err != nil {
		return "", err
	}
	defer drain(body)
	var answer struct{ ID string }
	err = json.NewDecoder(body).Decode(&answer)
	return answer.ID, err
}

// wholeService is a service's spec and its previous one, with every field that the engine has.
type wholeService struct {
	version     swarm.Version
	now, before stored
}

func (d *Engine) readWhole(ctx context.Context, apiVersion, id string) (wholeService, error) {
	body, err := d.direct.get(ctx, target{apiVersion: apiVersion, route: "services/" + id})
	if err != nil {
		return wholeService{}, err
	}
	defer drain(body)
	var service struct {
		Version            swarm.Version
		Spec, PreviousSpec json.RawMessage
	}
	if err := json.NewDecoder(body).Decode(&service); err != nil {
		return wholeService{}, err
	}
	now, errNow := readStored(service.Spec)
	before, errBefore := readStored(service.PreviousSpec)
	if err := errors.Join(errNow, errBefore); err != nil {
		return wholeService{}, engine.WrapError(engine.ErrRefused, fmt.Sprintf(
			"this stackop cannot read a service of API %s, so a write could lose part of it; upgrade stackop (%s)",
			apiVersion, err), err)
	}
	return wholeService{service.Version, now, before}, nil
}
