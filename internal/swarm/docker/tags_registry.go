package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/stackop/stackop/internal/swarm/engine"
)

const (
	// A listing that passes one of these fails. Going by a part of it could miss the newest tag for good.
	maxTags, maxTagPages = 50_000, 1000
	listTimeout          = time.Minute
	// tagsPerPage is the most that some registries allow.
	tagsPerPage = "1000"
)

var (
	digestText = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	nextLink   = regexp.MustCompile(`<([^>]*)>[^,]*;\s*rel="?next\b`)

	// manifestTypes are those that the engine accepts, so that a registry gives both of us the same digest.
	manifestTypes = strings.Join([]string{
		string(types.DockerManifestList), string(types.OCIImageIndex),
		string(types.DockerManifestSchema2), string(types.OCIManifestSchema1),
	}, ", ")
)

var _ engine.RegistryReader = (*Engine)(nil)

// ListTags implements engine.RegistryReader.
func (d *Engine) ListTags(ctx context.Context, repository, auth string) ([]string, error) {
	return askRegistry(ctx, d, repository, auth, listTimeout, (*repositoryClient).listTags)
}

// TagDigest implements engine.RegistryReader.
func (d *Engine) TagDigest(ctx context.Context, image, auth string) (string, error) {
	return askRegistry(ctx, d, image, auth, registryTimeout, (*repositoryClient).digest)
}

// askRegistry puts one question to an image's registry. Like the engine, it uses verified TLS for all but the
// engine's insecure registries.
func askRegistry[T any](
	ctx context.Context, d *Engine, image, auth string, limit time.Duration,
	ask func(*repositoryClient, context.Context) (T, error),
) (answer T, err error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return answer, engine.NewError(engine.ErrRefused, err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	info, err := d.api.Info(ctx)
	if err != nil {
		return answer, engine.WrapError(engine.ErrUnknownOutcome, "the engine gave no registry settings", err)
	}
	host := reference.Domain(named)
	client, err := connect(ctx, reference.TagNameOnly(named).String(), auth, isInsecure(host, info.RegistryConfig))
	if err == nil {
		defer client.close()
		answer, err = ask(client, ctx)
	}
	return answer, registryError(host, err)
}

func (c *repositoryClient) listTags(ctx context.Context) ([]string, error) {
	var all []string
	next := c.url("tags/list")
	next.RawQuery = "n=" + tagsPerPage
	for pages := 0; next != nil; pages++ {
		if pages == maxTagPages {
			return nil, refusal("the list of tags has more than %d pages, which is the most that is read", maxTagPages)
		}
		page, following, err := c.tagPage(ctx, next)
		if err != nil {
			return nil, err
		}
		if all, next = append(all, page...), following; len(all) > maxTags {
			return nil, refusal("the repository has more than %d tags, which is the most that are read; "+
				"remove old ones, or push releases to a repository of their own", maxTags)
		}
	}
	return all, nil
}

// tagPage returns one page's tags, and the address of the next page if there is one.
func (c *repositoryClient) tagPage(ctx context.Context, at *url.URL) (tags []string, next *url.URL, err error) {
	response, err := c.send(ctx, http.MethodGet, at, "application/json")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		return nil, nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, nil, err
	}
	var page struct{ Tags []string }
	if json.Unmarshal(body, &page) != nil {
		return nil, nil, refusal("the registry's list of tags is not JSON")
	}
	link := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return page.Tags, nil, nil
	}
	// The registry may have redirected us, to a host that gets no login.
	served := response.Request.URL
	if next, err = served.Parse(link[1]); err != nil {
		return nil, nil, refusal("the registry's link to the next page of tags is not a URL")
	}
	if !sameHost(next, served) && !sameHost(next, c.url("")) {
		return nil, nil, refusal("the next page of tags is on another host, %s, which is not asked", next.Host)
	}
	return page.Tags, next, nil
}

// digest downloads the manifest only from a registry that has no use for HEAD.
func (c *repositoryClient) digest(ctx context.Context) (string, error) {
	at := c.url("manifests/" + c.tag.TagStr())
	response, err := c.send(ctx, http.MethodHead, at, manifestTypes)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	switch digest := response.Header.Get("Docker-Content-Digest"); response.StatusCode {
	case http.StatusOK:
		if digestText.MatchString(digest) {
			return digest, nil
		}
	case http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented:
	default:
		return "", transport.CheckError(response)
	}
	return c.digestOfManifest(ctx, at)
}

func (c *repositoryClient) digestOfManifest(ctx context.Context, at *url.URL) (string, error) {
	response, err := c.send(ctx, http.MethodGet, at, manifestTypes)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if err := transport.CheckError(response, http.StatusOK); err != nil {
		return "", err
	}
	manifest, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	if !json.Valid(manifest) {
		return "", refusal("the registry's manifest is not JSON")
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)), nil
}
