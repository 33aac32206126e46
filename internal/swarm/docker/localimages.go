package docker

import (
	"cmp"
	"context"
	"io"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
)

// These calls work on the images of one node, and only `stackop install` makes them. They are not part of
// engine.Engine: a transfer takes as long as it takes, so they have no time limit, and their errors have no kind.

// anonymous is the encoding of an empty credential. Engine 20.10 refuses a push without any.
const anonymous = "e30="

// ImageID returns the ID of an image that the node has.
func (d *Engine) ImageID(ctx context.Context, reference string) (string, error) {
	found, err := d.api.ImageInspect(ctx, reference)
	return found.ID, err
}

// LoadImage gives the node the image in archive, which is in the format of `docker save`.
func (d *Engine) LoadImage(ctx context.Context, archive io.Reader) error {
	loaded, err := d.api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	return progressError(loaded.Body)
}

// PushImage tags one of the node's images as reference, and pushes it. auth is an encoded credential, or empty.
func (d *Engine) PushImage(ctx context.Context, id, reference, auth string) error {
	if err := d.api.ImageTag(ctx, id, reference); err != nil {
		return err
	}
	progress, err := d.api.ImagePush(ctx, reference, image.PushOptions{RegistryAuth: cmp.Or(auth, anonymous)})
	if err != nil {
		return err
	}
	return progressError(progress)
}

// progressError reads a progress stream to its end, because the engine reports a failure there and not in the status.
func progressError(progress io.ReadCloser) error {
	defer func() { _ = progress.Close() }()
	return jsonmessage.DisplayJSONMessagesStream(progress, io.Discard, 0, false, nil)
}
