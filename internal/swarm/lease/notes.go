package lease

const (
	labelWebhook        = "stackop.webhook"
	labelEarlierRefusal = "stackop.webhook-earlier"
	labelLogins         = "stackop.logins"
)

// Notes are what a replica knows to be wrong with its own settings, for `doctor`. They are labels of
// the heartbeat, so they cost no write of their own. Whoever can read configs can read them.
type Notes struct {
	// Webhook is why its last notification was not delivered. EarlierRefusal is set instead once a later one was.
	Webhook, EarlierRefusal string
	// Logins is why some of the registry logins in its secret cannot be used.
	Logins string
}

func (n Notes) addTo(labels map[string]string) {
	for label, note := range map[string]string{
		labelWebhook: n.Webhook, labelEarlierRefusal: n.EarlierRefusal, labelLogins: n.Logins,
	} {
		if note != "" {
			labels[label] = note
		}
	}
}

func notesIn(labels map[string]string) Notes {
	return Notes{
		Webhook: labels[labelWebhook], EarlierRefusal: labels[labelEarlierRefusal], Logins: labels[labelLogins],
	}
}
