package forge

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
)

const (
	gitHubHost = "github.com"
	gitHubAPI  = "https://api.github.com"
)

var (
	errUnknownKind = errors.New("the forge is not known; set commitStatus.forge to GitHub, GitLab or Gitea")
	errBadAPI      = errors.New("commitStatus.api must be an http or https URL with no login, query or fragment, " +
		"such as https://git.example/api/v1")
	errBadPath = errors.New("git.url does not end in an owner and a repository's name, which a commit status needs")
)

var (
	knownHosts = map[string]Kind{gitHubHost: GitHub, "gitlab.com": GitLab, "codeberg.org": Gitea, "gitea.com": Gitea}
	// webHosts is for the hosts that serve only SSH, on port 443, for clients behind a firewall.
	webHosts     = map[string]string{"ssh.github.com": gitHubHost, "altssh.gitlab.com": "gitlab.com"}
	defaultPorts = map[string]string{"http": "80", "https": "443"}
)

// KindOfHost knows github.com, gitlab.com, codeberg.org and gitea.com. For any other host it returns "".
func KindOfHost(host string) Kind {
	return knownHosts[plainHost(host)]
}

// Locate derives API and Path from the parts of a git URL. The scheme is https, http or ssh, and the port may be
// empty. For ssh it assumes that the API is on https at the default port. If api is given, it is used as it is.
//
// GitLab under a sub-path needs api, because its URLs do not show where the sub-path ends and the groups begin.
func Locate(kind Kind, scheme, host, port, path, api string) (Repository, error) {
	dialect, known := dialects[kind]
	if !known {
		return Repository{}, errUnknownKind
	}
	site, err := siteOf(scheme, host, port)
	if err != nil {
		return Repository{}, err
	}
	segments := strings.Split(strings.TrimSuffix(strings.Trim(path, "/"), ".git"), "/")
	if len(segments) < 2 || slices.ContainsFunc(segments, isNoName) {
		return Repository{}, errBadPath
	}

	start := len(segments) - 2
	if kind == GitLab {
		start = 0
	}
	switch {
	case api != "":
		given, err := parseAPI(api)
		if err != nil {
			return Repository{}, err
		}
		api = given.String()
		if kind == GitLab && scheme != "ssh" {
			start = subPathLength(segments, strings.TrimSuffix(given.Path, dialect.apiPath))
		}
	case kind == GitHub && start > 0:
		return Repository{}, errors.New("git.url has more in its path than GitHub's owner/name; " +
			"correct it or commitStatus.forge, or set commitStatus.api")
	case kind == GitHub && site.Hostname() == gitHubHost:
		api = gitHubAPI
	case scheme == "ssh":
		api = site.String() + dialect.apiPath
	default:
		site.Path = strings.Join(segments[:start], "/")
		api = site.String() + dialect.apiPath
	}
	return Repository{Kind: kind, API: api, Path: strings.Join(segments[start:], "/")}, nil
}

func isNoName(segment string) bool {
	return segment == "" || segment == "." || segment == ".."
}

// siteOf returns the address of the web server that goes with a git URL.
func siteOf(scheme, host, port string) (*url.URL, error) {
	host = plainHost(host)
	if scheme == "ssh" {
		scheme, host, port = "https", cmp.Or(webHosts[host], host), ""
	}
	usual, known := defaultPorts[scheme]
	if !known || host == "" {
		return nil, errors.New("a commit status needs a git.url with a host, over https, http or ssh")
	}
	address := net.JoinHostPort(host, cmp.Or(port, usual))
	return &url.URL{Scheme: scheme, Host: strings.TrimSuffix(address, ":"+usual)}, nil
}

// subPathLength returns how many of a repository's first segments are subPath, or 0 if it is not under subPath.
func subPathLength(segments []string, subPath string) int {
	prefix := strings.Split(strings.Trim(subPath, "/"), "/")
	if len(segments) >= len(prefix)+2 && slices.Equal(segments[:len(prefix)], prefix) {
		return len(prefix)
	}
	return 0
}

// parseAPI does not quote api in its error, since a URL that is refused may hold a password.
func parseAPI(api string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(api, "/"))
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || u.User != nil ||
		strings.ContainsAny(api, "?#") {
		return nil, errBadAPI
	}
	return u, nil
}

// SharesHost reports whether a token that was given for a git URL may go to r.API. The host must be the same, and
// for an http or https URL so must the scheme and port. A token for github.com may also go to api.github.com.
func (r Repository) SharesHost(scheme, host, port string) bool {
	u, err := parseAPI(r.API)
	if err != nil {
		return false
	}
	api, git := originOf(u), newOrigin(scheme, host, port)
	switch {
	case git.host == gitHubHost && api == newOrigin("https", "api.github.com", ""):
		return true
	case scheme == "ssh":
		return git.host == api.host
	default:
		return git == api
	}
}

// origin is spelled in one way only, so that == compares two.
type origin struct{ scheme, host, port string }

func newOrigin(scheme, host, port string) origin {
	return origin{scheme: scheme, host: plainHost(host), port: cmp.Or(port, defaultPorts[scheme])}
}

func originOf(u *url.URL) origin {
	return newOrigin(u.Scheme, u.Hostname(), u.Port())
}

// plainHost lowers only ASCII letters. Unicode's rules would make some different hosts equal.
func plainHost(host string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.Trim(host, "[]"))
}
