package v1alpha1

// Kind tells stackop's configs apart. It is the value of LabelKind.
type Kind string

// The kinds of object. All are swarm configs, except that Content can be a secret.
const (
	KindStack       Kind = "Stack"       // one revision of a manifest
	KindAction      Kind = "Action"      // a request, such as promote
	KindRecord      Kind = "Record"      // a revision's resolved specs
	KindStatus      Kind = "Status"      // a stack's phase and progress
	KindLeases      Kind = "Leases"      // who may write to each service of a stack
	KindController  Kind = "Controller"  // one replica's heartbeat
	KindContent     Kind = "Content"     // a stack's config or secret, named by its content
	KindCredentials Kind = "Credentials" // a stack's sealed registry credentials
	KindCluster     Kind = "Cluster"     // the swarm's salt, or its public key
	KindFollow      Kind = "Follow"      // what is known of the images that a stack follows
)

// Labels on configs.
const (
	LabelKind   = "stackop.kind"
	LabelStack  = "stackop.stack"
	LabelFormat = "stackop.format"

	LabelPhase          = "stackop.phase"
	LabelMessage        = "stackop.message"
	LabelRevision       = "stackop.revision"
	LabelStableRevision = "stackop.stable-revision"

	// LabelIndex keeps the Raft index at which a revision or an action was
	// created, because every label write moves the object's own version.
	LabelIndex = "stackop.index"
	// LabelWasReady is "true" on a revision that reached Ready at some time.
	LabelWasReady = "stackop.was-ready"
	// LabelCause is set on a revision from the moment that it starts to fail.
	LabelCause = "stackop.cause"
	// LabelRecord is the key of a Record, on the Record and on its revision.
	LabelRecord = "stackop.record"
	// LabelRestores is set on a revision made by rollback: the Record that it copies.
	LabelRestores = "stackop.restores"
	// LabelBlocked is on a stack's open requests, and on its newest manifest, for as long as the controllers cannot
	// go on with the stack. It says why, because the Status may be the very thing that cannot be stored.
	LabelBlocked = "stackop.blocked"
	// LabelState holds the whole StackStatus as JSON.
	LabelState = "stackop.state"

	// LabelAuthor, LabelNote and LabelCommit say who made a revision or an action, and why. They are claims, not proof.
	LabelAuthor = "stackop.author"
	LabelNote   = "stackop.note"
	LabelCommit = "stackop.commit"
	// LabelNow is "true" on a revision whose rollout has no soak, steps, bake or approval.
	LabelNow = "stackop.now"
	// LabelImagesOnly is "true" on a revision made by a rollback that restores only images.
	LabelImagesOnly = "stackop.images-only"
	// LabelActions is on a revision: its ActionRecords, oldest first, as a JSON array.
	LabelActions = "stackop.actions"
	// LabelScaled is on the newest valid revision and the one in force, while a person has scaled some services. It
	// is a JSON object with each one's Scale, from which a lost Status is rebuilt.
	LabelScaled = "stackop.scaled"
	// LabelDecrypted says where a revision has values from SOPS files, so that nothing prints them. It holds none.
	LabelDecrypted = "stackop.decrypted"
	// LabelSource names the Source that a revision's manifest came from.
	LabelSource = "stackop.source"
	// LabelFollows is on a revision that a followed image made: the config ID of the revision whose manifest it copies.
	LabelFollows = "stackop.follows"
	// LabelOffer is on the same revision: the image for each service that moves, as a JSON object.
	LabelOffer = "stackop.offer"

	LabelHeartbeat = "stackop.heartbeat"
	LabelVersion   = "stackop.version"

	LabelServicePrefix   = "stackop.service."
	LabelLeasePrefix     = "stackop.lease."
	LabelConditionPrefix = "stackop.condition."
	LabelWarningPrefix   = "stackop.warning."
)

// Labels on services.
const (
	LabelSpecHash = "stackop.spec-hash"
	LabelTaskHash = "stackop.task-hash"

	// LabelRole marks a service that is not one of a stack's stable services.
	LabelRole = "stackop.role"
	// LabelSiblingOf names the stable service that a canary or a check belongs to.
	LabelSiblingOf = "stackop.sibling-of"
	// LabelTrial tells one attempt's canary or check from the next one's.
	LabelTrial = "stackop.trial"
	// LabelRetired marks a canary that has left the proxy for good, and is about to be removed.
	LabelRetired = "stackop.retired"
	// LabelFreedPorts has, as JSON, the ports that a stopped service gave up.
	LabelFreedPorts = "stackop.freed-ports"
	// LabelCopied lists the labels that a canary has because of Rollout.CopyLabels, with commas between them.
	LabelCopied = "stackop.copied"

	// LabelNamespace and LabelImage are the labels of `docker stack deploy`.
	LabelNamespace = "com.docker.stack.namespace"
	LabelImage     = "com.docker.stack.image"
)

// Role is the value of LabelRole.
type Role string

// The roles.
const (
	RoleCanary     Role = "canary"
	RoleCheck      Role = "check"
	RoleController Role = "controller"
	RoleUI         Role = "ui"
)

// Names of the objects that stackop creates.
const (
	ControllerService    = "stackop"
	UIService            = "stackop-ui"
	StatusNamePrefix     = "stackop.status."
	LeasesNamePrefix     = "stackop.leases."
	FollowNamePrefix     = "stackop.follow."
	RecordNamePrefix     = "stackop.record."
	ControllerNamePrefix = "stackop.controller."
)

// MaxStackName is what a config's 64 characters leave after StatusNamePrefix.
const MaxStackName = 64 - len(StatusNamePrefix)
