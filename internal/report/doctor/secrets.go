package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/lease"
	"github.com/stackop/stackop/internal/text"
)

// checkNotifications reports what the controllers say of their webhook. It finds nothing if they say nothing.
func checkNotifications(facts Facts) (found findings) {
	for _, note := range notesOf(facts, func(n lease.Notes) string { return n.Webhook }) {
		found.add(Warning, "notifications are not being delivered: "+note,
			"mend the receiver, or give the controllers another URL with `stackop install --webhook-secret NAME`")
	}
	for _, note := range notesOf(facts, func(n lease.Notes) string { return n.EarlierRefusal }) {
		found.add(Fine, "the last notification was delivered, but an earlier one was refused: "+note, "")
	}
	return found
}

// checkLogins reports what the controllers could not use of their own logins and key.
func checkLogins(facts Facts) (found findings) {
	for _, note := range notesOf(facts, func(n lease.Notes) string { return n.Logins }) {
		fix := "put each login under \"auths\" in a new secret, and run `stackop install --registry-auth-secret NAME`"
		if strings.Contains(note, strconv.Quote(secrets.KeysTarget)) {
			fix = "put the private keys in a new secret, and run `stackop install --keys-secret NAME`"
		} else if strings.Contains(note, strconv.Quote(secrets.KeyTarget)) {
			fix = "run `stackop install`, which gives the controllers their own key again"
		}
		found.add(Warning, note, fix)
	}
	return found
}

// notesOf lists each note of one kind once, with the nodes of the controllers that have it.
func notesOf(facts Facts, of func(lease.Notes) string) []string {
	nodes := map[string][]string{}
	for _, replica := range facts.Beating {
		if note := text.Line(of(replica.Notes)); note != "" {
			nodes[note] = append(nodes[note], replica.Node)
		}
	}
	notes := slices.Sorted(maps.Keys(nodes))
	for i, note := range notes {
		if on := text.Distinct(nodes[note]); len(on) > 0 {
			notes[i] = fmt.Sprintf("%s (on %s)", note, text.List(on))
		}
	}
	return notes
}
