package v1alpha1

import stackop "github.com/stackop/stackop/api/v1alpha1"

// SourceStatus is all that the controllers remember of a Source. It is in the label
// stackop.state of the config in force, and the next config of that name inherits it.
type SourceStatus struct {
	Phase   stackop.Phase `json:"phase"`
	Message string        `json:"message,omitempty"`

	// Commit is the last one that was fetched, and Config the ID of the config that it was fetched for.
	Commit Commit `json:"commit,omitzero"`
	Config string `json:"config,omitempty"`
	// Unreachable is why the last poll failed. Refused is why nothing of Commit is deployed.
	Unreachable string   `json:"unreachable,omitempty"`
	Refused     string   `json:"refused,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`

	// Stacks are sorted by name.
	Stacks []StackStatus `json:"stacks,omitempty"`

	// Since is the Raft index of the first config of this name. Synced is that of the last Sync that resubmitted.
	Since  uint64 `json:"since"`
	Synced uint64 `json:"synced,omitempty"`

	// Reports are the commit statuses that are still to be sent, and the one for Commit.
	Reports []Report `json:"reports,omitempty"`
	// ForgeError is why the last of them was not delivered.
	ForgeError string `json:"forgeError,omitempty"`

	// Alarm is the fault that the last notification told of, and Notified counts the notifications so far.
	Alarm    string `json:"alarm,omitempty"`
	Notified int    `json:"notified,omitempty"`
	// Outbox holds the notifications that are still to be delivered.
	Outbox []stackop.Notification `json:"outbox,omitempty"`
}

// Commit is one commit of a repository.
type Commit struct {
	Hash string `json:"hash"`
	// Ref is the branch or the tag that led to it.
	Ref     string `json:"ref,omitempty"`
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// StackStatus is how one stack stands towards the commit.
type StackStatus struct {
	Name     string     `json:"name"`
	State    StackState `json:"state"`
	Message  string     `json:"message,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	// WaitsFor is the stack that a Waiting one comes after, and that is not Ready.
	WaitsFor string `json:"waitsFor,omitempty"`

	// Submitted is the last revision that the Source stored for it.
	Submitted Submission `json:"submitted,omitzero"`
	// Resubmit is set from a Sync that names the stack until the next submission.
	Resubmit bool `json:"resubmit,omitempty"`
}

// StackState says in a word how a stack stands.
type StackState string

// The states of a Source's stack.
const (
	StackReady       StackState = "Ready"       // it runs what the commit asks for
	StackProgressing StackState = "Progressing" // that is being rolled out
	StackAwaiting    StackState = "AwaitingPromotion"
	StackWaiting     StackState = "Waiting"   // it is yet to be submitted
	StackFailed      StackState = "Failed"    // its revision has failed, and is not tried again
	StackDegraded    StackState = "Degraded"  // it runs what the commit asks for, and lacks tasks
	StackInvalid     StackState = "Invalid"   // its files cannot be deployed
	StackOutOfStep   StackState = "OutOfStep" // a person has since changed, rolled back or deleted it
	StackContested   StackState = "Contested" // another Source keeps it
	StackLeft        StackState = "Left"      // it is no longer in the repository, and runs on
)

// Submission is a revision that a Source has stored.
type Submission struct {
	// ID and Index are those of the revision's config.
	ID     string `json:"id"`
	Index  uint64 `json:"index"`
	Commit string `json:"commit,omitempty"`
	// Manifest is a hash of the revision's data. Inputs is one of the files and settings that it was made
	// from, so that a release which renders them differently does not take that for a change in git.
	Manifest string `json:"manifest"`
	Inputs   string `json:"inputs,omitempty"`
}

// Report is one commit's status.
type Report struct {
	Commit      string      `json:"commit"`
	State       ReportState `json:"state"`
	Description string      `json:"description"`
	// Sent is also set if the forge has refused it for good.
	Sent bool `json:"sent,omitempty"`
}

// ReportState is what a forge shows beside a commit.
type ReportState string

// The states of a Report.
const (
	ReportPending    ReportState = "Pending"
	ReportSuccess    ReportState = "Success"
	ReportFailure    ReportState = "Failure"
	ReportSuperseded ReportState = "Superseded" // a newer commit came before this one had a result
)
