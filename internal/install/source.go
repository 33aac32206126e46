package install

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// imageSource is where the nodes get the controllers' image.
type imageSource struct {
	reference string
	platforms []swarm.Platform
	auth      string
	// node is set if the image is only there.
	node     string
	pushedTo string
}

func (in *installer) provideImage(ctx context.Context, live *swarm.Service, nodes int) (imageSource, error) {
	if in.Image != "" {
		return in.existingImage(ctx, live)
	}
	push := in.Push
	if push == "" && live != nil {
		push = live.Spec.Labels[labelPushedTo]
		if push == "" && nodes > 1 && !runsLocalImage(live.Spec) {
			return imageSource{}, fmt.Errorf("the controllers run the image %s: "+
				"say what replaces it, with --image REF or --push REF", live.Spec.TaskTemplate.ContainerSpec.Image)
		}
	}
	binaries, err := readBinaries(in.Binaries, in.info.Arch)
	if err != nil {
		return imageSource{}, err
	}
	certificates := hostCertificates()
	if certificates == nil {
		in.report("Found no CA certificates for the image, so HTTPS webhooks will fail; set SSL_CERT_FILE to a bundle")
	}
	if push != "" {
		return in.pushedImage(ctx, push, binaries, certificates)
	}

	// Swarm never pulls an image that is named by its ID.
	id, err := in.load(ctx, binaries[0], certificates)
	if err == nil && nodes > 1 {
		in.report("The image is only on this node, so the controllers and their checks run here alone. " +
			"To spread them over the managers, run `stackop install --push REGISTRY/stackop`")
	}
	return imageSource{reference: id, node: in.info.NodeID}, err
}

func (in *installer) existingImage(ctx context.Context, live *swarm.Service) (imageSource, error) {
	s, err := in.named(in.Image)
	if err != nil {
		return s, fmt.Errorf("--image: %w", err)
	}
	err = in.pin(ctx, &s)
	if err == nil {
		return s, nil
	}
	if live != nil {
		task := live.Spec.TaskTemplate
		if strings.HasPrefix(task.ContainerSpec.Image, s.reference+"@") && task.Placement != nil {
			in.report("Keeping the digest that %s had, since its registry gave none: %v", s.reference, err)
			s.reference, s.platforms = task.ContainerSpec.Image, task.Placement.Platforms
			return s, nil
		}
	}
	in.report("Every manager must have %s already, since its registry gave no digest: %v", s.reference, err)
	return s, nil
}

func (in *installer) pushedImage(
	ctx context.Context, to string, binaries []binary, certificates []byte,
) (imageSource, error) {
	if strings.Contains(to, "@") {
		return imageSource{}, fmt.Errorf("--push takes a tag, and %s has a digest", to)
	}
	s, err := in.named(to)
	if err != nil {
		return s, fmt.Errorf("--push: %w", err)
	}
	s.pushedTo = s.reference
	in.report("Pushing %s", s.reference)
	if len(binaries) == 1 {
		err = in.pushThroughEngine(ctx, s, binaries[0], certificates)
	} else {
		err = in.pushIndex(ctx, s, binaries, certificates)
	}
	if err == nil {
		err = in.pin(ctx, &s)
	}
	if err != nil {
		return s, fmt.Errorf("cannot push %s: %w", s.pushedTo, err)
	}
	return s, nil
}

func (in *installer) named(text string) (s imageSource, err error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return s, err
	}
	s.reference = reference.FamiliarString(reference.TagNameOnly(named))
	if in.Auth != nil {
		s.auth, err = in.Auth(s.reference)
	}
	return s, err
}

func (in *installer) pin(ctx context.Context, s *imageSource) error {
	found, err := in.engine.ResolveImage(ctx, s.reference, s.auth)
	if err != nil {
		return err
	}
	if !strings.Contains(s.reference, "@") {
		s.reference += "@" + found.Digest
	}
	s.platforms = found.Platforms
	return nil
}

// load hands the image to the engine, unless it has it, and returns its ID there.
func (in *installer) load(ctx context.Context, b binary, certificates []byte) (id string, err error) {
	built, err := buildImage(b, certificates)
	if err != nil {
		return "", err
	}
	digest, err := built.ConfigName()
	if err != nil {
		return "", err
	}
	// Without a tag, `docker image prune` would remove the image.
	tag, err := name.NewTag("stackop:" + digest.Hex[:16])
	if err != nil {
		return "", err
	}
	if id, err := in.images.ImageID(ctx, tag.String()); err == nil {
		return id, nil
	}

	in.report("Building the image %s", tag)
	var archive bytes.Buffer
	if err := tarball.Write(tag, built, &archive); err != nil {
		return "", err
	}
	if err := in.images.LoadImage(ctx, &archive); err != nil {
		return "", fmt.Errorf("cannot load the image: %w", err)
	}
	return in.images.ImageID(ctx, tag.String())
}

// pushThroughEngine works wherever the nodes reach the registry, even if this machine does not.
func (in *installer) pushThroughEngine(ctx context.Context, to imageSource, b binary, certificates []byte) error {
	id, err := in.load(ctx, b, certificates)
	if err != nil {
		return err
	}
	return in.images.PushImage(ctx, id, to.reference, to.auth)
}

// pushIndex goes straight to the registry, as `docker manifest push` must.
func (in *installer) pushIndex(ctx context.Context, to imageSource, binaries []binary, certificates []byte) error {
	index, err := buildIndex(binaries, certificates)
	if err != nil {
		return err
	}
	tag, err := name.NewTag(to.reference)
	if err != nil {
		return err
	}
	login, err := registry.DecodeAuthConfig(to.auth)
	if err != nil {
		return err
	}
	auth := authn.Anonymous
	if cmp.Or(login.Username, login.IdentityToken, login.RegistryToken) != "" {
		auth = authn.FromConfig(authn.AuthConfig{
			Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken,
			RegistryToken: login.RegistryToken,
		})
	}
	err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuth(auth),
		remote.WithTransport(cmp.Or(in.Transport, remote.DefaultTransport)))
	if err != nil {
		return fmt.Errorf("an image for several architectures goes straight from this machine to the registry, "+
			"so this machine must be able to reach it and log in: %w", err)
	}
	return nil
}
