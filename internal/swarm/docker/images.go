package docker

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/swarm"

	"github.com/stackop/stackop/internal/swarm/engine"
)

// The engine passes some of a registry's answers on as its own internal errors.
var (
	unknownImageText = regexp.MustCompile(`manifest unknown|name unknown|repository name not known`)
	deniedImageText  = regexp.MustCompile(
		`no basic auth credentials|(^|\s)(unauthorized|denied): |no manifest found for full image ID`)
	// These are answers from 400 to 499 that are not in the registry's own format.
	notFoundPageText = regexp.MustCompile(`^error parsing HTTP 404 `)
	refusalPageText  = regexp.MustCompile(`^error parsing HTTP 4\d\d |^unknown: `)
	busyText         = regexp.MustCompile(`(^|\s)toomanyrequests\b|^error parsing HTTP (408|429) `)
	// A swarm with no way out meets these at every new tag, and must not wait each time.
	noRegistryText = regexp.MustCompile(`network is unreachable|x509: |HTTP response to HTTPS client|` +
		`lookup .*(no such host|server misbehaving|connection refused)`)
)

// ResolveImage implements engine.Engine.
func (d *Engine) ResolveImage(ctx context.Context, reference, auth string) (engine.Image, error) {
	return call(ctx, d, "ResolveImage", registryTimeout, func(ctx context.Context) (engine.Image, error) {
		found, err := d.api.DistributionInspect(ctx, reference, auth)
		if err != nil {
			return engine.Image{}, registryAnswer(err)
		}
		image := engine.Image{Digest: found.Descriptor.Digest.String()}
		for _, p := range found.Platforms {
			platform := swarm.Platform{OS: p.OS, Architecture: p.Architecture}
			// Nodes call themselves armv7l and the like, which "arm" would never match.
			if strings.EqualFold(p.Architecture, "arm") {
				platform.Architecture = ""
			}
			if !slices.Contains(image.Platforms, platform) {
				image.Platforms = append(image.Platforms, platform)
			}
		}
		return image, nil
	})
}

func registryAnswer(err error) error {
	// A registry can give several errors, one to a line.
	text := strings.Join(strings.Fields(strings.TrimPrefix(message(err), "errors:")), " ")
	kind := kindOf(err, text)
	switch {
	case busyText.MatchString(text):
		kind = engine.ErrUnknownOutcome
	case unknownImageText.MatchString(text), notFoundPageText.MatchString(text):
		kind = engine.ErrNotFound
	case deniedImageText.MatchString(text), refusalPageText.MatchString(text):
		kind = engine.ErrRefused
	case noRegistryText.MatchString(text):
		err = errors.Join(err, engine.ErrNoRegistry)
	}
	return engine.WrapError(kind, text, err)
}
