// Package forge takes push webhooks from GitHub, GitLab and Gitea, and sends them commit statuses.
package forge

// Kind is the software that hosts a repository.
type Kind string

// The forges. Forgejo has Gitea's API.
const (
	GitHub Kind = "GitHub"
	GitLab Kind = "GitLab"
	Gitea  Kind = "Gitea"
)

// Repository is a repository as its forge's API knows it.
type Repository struct {
	Kind Kind
	// API is the base URL of the API, such as https://git.example/api/v1.
	API string
	// Path is owner/name, or group/subgroup/name.
	Path  string
	Token string
	// CA is PEM. It is trusted besides the system's roots.
	CA []byte
}

// State is how the deploy of a commit stands.
type State string

// The states. Superseded means that a newer commit came before this one had a result.
const (
	Pending    State = "Pending"
	Success    State = "Success"
	Failure    State = "Failure"
	Superseded State = "Superseded"
)

// Status is what a forge shows beside a commit. It replaces an earlier one with the same Context.
type Status struct {
	Commit               string
	State                State
	Context, Description string
}
