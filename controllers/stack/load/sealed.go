package load

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/stackop/stackop/controllers/stack/plan"
	"github.com/stackop/stackop/controllers/stack/snapshot"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/stackfile/compose"
	"github.com/stackop/stackop/internal/swarm/spec"
)

// nameSealed names each sealed secret after its value, so that sealing the same value again restarts nothing.
func (l *Loader) nameSealed(ctx context.Context, stack *spec.Stack, snap *snapshot.Stack) (plan.Draft, error) {
	if !slices.ContainsFunc(stack.Objects, spec.Object.IsSealed) {
		return plan.Draft{Stack: stack}, nil
	}
	names := map[string]string{}
	var warnings []string
	var salt []byte
	for _, secret := range stack.Objects {
		if !secret.IsSealed() {
			continue
		}
		if name, found := recordedName(secret, snap); found {
			names[secret.Name] = name
			continue
		}
		if l.unseal == nil {
			warnings = append(warnings, fmt.Sprintf("secret %s is newly sealed, and only the controllers can "+
				"open it; if its value is the same as before, nothing restarts for it", secret.Stock))
			continue
		}
		value, err := l.unseal(secret.Inline.Sealed)
		if err == nil && (len(value) == 0 || len(value) > compose.MaxSecretBytes) {
			err = fmt.Errorf("has %d bytes, and Swarm takes 1 to %d", len(value), compose.MaxSecretBytes)
		}
		if err != nil {
			return plan.Draft{Invalid: fmt.Sprintf("secret %s %v", secret.Stock, err)}, nil
		}
		if salt == nil {
			if salt, err = secrets.Salt(ctx, l.engine); err != nil {
				return plan.Draft{}, err
			}
		}
		names[secret.Name] = compose.NameOfValue(secret, value, salt)
	}
	named := compose.NameSealed(stack, names)
	named.Warnings = slices.Concat(named.Warnings, warnings)
	return plan.Draft{Stack: named}, nil
}

// recordedName is the name that an earlier revision gave the same ciphertext. It needs
// no key, so it serves `stackop plan`, and a stack that was sealed before the key changed.
func recordedName(secret spec.Object, snap *snapshot.Stack) (name string, found bool) {
	for _, key := range slices.Sorted(maps.Keys(snap.Records)) {
		for _, other := range snap.Records[key].Stack.Objects {
			if other.Stock == secret.Stock && reflect.DeepEqual(other.Inline, secret.Inline) {
				return other.Content, true
			}
		}
	}
	return "", false
}
