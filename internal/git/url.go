package git

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const longestURL = 2048

// Address is the parts of a repository's URL.
type Address struct {
	// Scheme is https, http or ssh. User and Port are empty if the URL has none. Host is in lower case, and has no
	// brackets. Path has no leading slash, and is as written otherwise.
	Scheme, User, Host, Port, Path string
}

// None of these repeats the URL, which may hold a credential.
var (
	errURLForm = errors.New("git.url must be like https://host/path, ssh://git@host:port/path or git@host:path")
	errURLUser = errors.New("git.url must hold no password or token, nor a user name unless it is for SSH; " +
		"use git.username and git.token")
	errURLQuery = errors.New("git.url must have no ? or # part; use git.branch for a branch and git.token for a token")
	errURLPort  = errors.New("the port in git.url must be a number from 1 to 65535")
	errURLPath  = errors.New("git.url must have the repository's path after the host")
)

var (
	scpLike  = regexp.MustCompile(`^([^@/]+)@(\[[^\]/]+\]|[^@:/\[\]]+):(.*)$`)
	hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)
	userName = regexp.MustCompile(`^\w[\w.@+-]*$`)
)

// These are not in the patterns, where a bound is slow to compile and every command would wait for it.
const (
	maxHostName = 253
	maxUserName = 128
)

// ParseURL reads https://host/path, http://host/path, ssh://user@host:port/path or user@host:path.
func ParseURL(url string) (Address, error) {
	parsed, err := parseEndpoint(url)
	return parsed.Address, err
}

// endpoint is an Address with what is needed to connect to it.
type endpoint struct {
	Address
	// directory is the path to give an SSH server. Unlike Path, it tells an absolute path from a relative one.
	directory string
}

func parseEndpoint(raw string) (endpoint, error) {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	if len(raw) > longestURL || !utf8.ValidString(raw) || strings.ContainsFunc(raw, isBlank) {
		return endpoint{}, errURLForm
	}
	parse := parseSCPLike
	if strings.Contains(raw, "://") {
		parse = parseWithScheme
	}
	parsed, err := parse(raw)
	if err != nil {
		return endpoint{}, err
	}
	parsed.Host = strings.ToLower(parsed.Host)
	parsed.Path = strings.TrimLeft(parsed.Path, "/")
	if err := parsed.check(); err != nil {
		return endpoint{}, err
	}
	return parsed, nil
}

func parseSCPLike(raw string) (endpoint, error) {
	parts := scpLike.FindStringSubmatch(raw)
	if parts == nil {
		return endpoint{}, errURLForm
	}
	user, host, path := parts[1], strings.Trim(parts[2], "[]"), parts[3]
	if strings.Contains(user, ":") {
		return endpoint{}, errURLUser
	}
	return endpoint{Address: Address{Scheme: "ssh", User: user, Host: host, Path: path}, directory: path}, nil
}

func parseWithScheme(raw string) (endpoint, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http" && u.Scheme != "ssh") {
		return endpoint{}, errURLForm
	}
	// GitHub takes a token in place of the user's name, so an HTTP URL may have neither.
	if _, hasPassword := u.User.Password(); hasPassword || (u.User != nil && u.Scheme != "ssh") {
		return endpoint{}, errURLUser
	}
	if strings.ContainsAny(raw, "?#") {
		return endpoint{}, errURLQuery
	}
	_, afterScheme, _ := strings.Cut(raw, "://")
	_, path, _ := strings.Cut(afterScheme, "/")
	address := Address{Scheme: u.Scheme, User: u.User.Username(), Host: u.Hostname(), Port: u.Port(), Path: path}
	if strings.HasPrefix(u.Path, "/~") {
		return endpoint{Address: address, directory: u.Path[1:]}, nil
	}
	return endpoint{Address: address, directory: u.Path}, nil
}

func (e endpoint) check() error {
	ip, err := netip.ParseAddr(e.Host)
	isIP := err == nil && ip.Zone() == ""
	if (!isIP && !hostName.MatchString(e.Host)) || (e.User != "" && !userName.MatchString(e.User)) ||
		len(e.Host) > maxHostName || len(e.User) > maxUserName {
		return errURLForm
	}
	if port, err := strconv.ParseUint(e.port(), 10, 16); err != nil || port == 0 || e.port()[0] == '0' {
		return errURLPort
	}
	// The server's git would take a leading dash for an option.
	if e.Path == "" || strings.HasPrefix(e.directory, "-") || strings.ContainsFunc(e.directory, unicode.IsControl) {
		return errURLPath
	}
	return nil
}

var defaultPorts = map[string]string{"https": "443", "http": "80", "ssh": "22"}

func (a Address) port() string { return cmp.Or(a.Port, defaultPorts[a.Scheme]) }

func (a Address) hostPort() string { return net.JoinHostPort(a.Host, a.port()) }

// server is the host, with the port if the URL has one.
func (a Address) server() string {
	return strings.TrimSuffix(net.JoinHostPort(a.Host, a.Port), ":")
}
