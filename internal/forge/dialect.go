package forge

import (
	"net/url"
	"strings"

	"github.com/stackop/stackop/internal/text"
)

const longestContext = 255

// dialect is what differs between the forges' APIs for commit statuses.
type dialect struct {
	// apiPath is where a self-hosted server has its API.
	apiPath string
	states  map[State]string
	// longestDescription counts characters, not bytes.
	longestDescription int
	// needs is what a token must have to post a status.
	needs string
}

var dialects = map[Kind]dialect{
	GitHub: {
		apiPath: "/api/v3",
		states: map[State]string{
			Pending: "pending", Success: "success", Failure: "failure", Superseded: "error",
		},
		longestDescription: 140,
		needs:              "write access to the repository's commit statuses, or the scope repo:status",
	},
	GitLab: {
		apiPath: "/api/v4",
		states: map[State]string{
			Pending: "pending", Success: "success", Failure: "failed", Superseded: "canceled",
		},
		longestDescription: 255,
		needs:              "the scope api and a role that may push or merge to the branch",
	},
	Gitea: {
		apiPath: "/api/v1",
		// Gitea also has "warning" and "skipped", but a commit with only those counts as a success.
		states: map[State]string{
			Pending: "pending", Success: "success", Failure: "failure", Superseded: "error",
		},
		longestDescription: 255,
		needs:              "the scope write:repository and write access to the repository",
	},
}

// statusBody is the same for every forge. GitLab takes "context" as another word for its "name".
type statusBody struct {
	State       string `json:"state"`
	Context     string `json:"context,omitempty"`
	Description string `json:"description,omitempty"`
}

func (r Repository) statusBody(s Status) statusBody {
	dialect := dialects[r.Kind]
	fit := func(words string, limit int) string {
		words = text.Line(words)
		if r.Kind == GitHub {
			words = strings.Map(dropFourBytes, words)
		}
		return shorten(strings.Join(strings.Fields(words), " "), limit)
	}
	return statusBody{
		State:       dialect.states[s.State],
		Context:     fit(s.Context, longestContext),
		Description: fit(s.Description, dialect.longestDescription),
	}
}

// dropFourBytes is for GitHub, which refuses a status with a character of four bytes, as most emoji are.
func dropFourBytes(r rune) rune {
	if r > 0xFFFF {
		return -1
	}
	return r
}

// shorten cuts out the middle. A message starts with what failed, and ends with the cause or with what to do next.
func shorten(words string, limit int) string {
	runes := []rune(words)
	if len(runes) <= limit {
		return words
	}
	head := limit * 3 / 5
	tail := limit - head - 1
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}

// statusPath is the escaped path, below r.API, that takes a commit's statuses.
func (r Repository) statusPath(commit string) string {
	project := url.PathEscape(r.Path)
	if r.Kind == GitLab {
		// GitLab takes the whole path as one segment, with its slashes escaped.
		return "/projects/" + project + "/statuses/" + commit
	}
	return "/repos/" + strings.ReplaceAll(project, "%2F", "/") + "/statuses/" + commit
}
