package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/swarm/lease"
)

func TestEachUnreadableSecretHasItsOwnFix(t *testing.T) {
	for target, want := range map[string]string{
		secrets.KeyTarget: "their own key", secrets.KeysTarget: "--keys-secret", secrets.RegistryAuthTarget: "--registry-auth-secret",
	} {
		notes := lease.Notes{Logins: fmt.Sprintf("the controllers' secret %q: unreadable", target)}
		found := checkLogins(Facts{Beating: []lease.Replica{{Notes: notes}}})
		if len(found) != 1 || !strings.Contains(found[0].Fix, want) {
			t.Errorf("%s: got %+v, want %q in the fix", target, found, want)
		}
	}
}
