package bundle

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"filippo.io/age"

	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/internal/stackfile/tree"
)

// SOPS says how the files of secrets, configs and variables are read if they are SOPS files.
type SOPS struct {
	// Decrypt turns decryption on. Without it a file's bytes are used as they are: a service may decrypt for itself.
	Decrypt bool
	Keys    []age.Identity
	// KeyOptional lets a file for none of the keys pass with a stand-in for its values, to check all the rest.
	KeyOptional bool
	// RefuseEnvFiles makes an encrypted env file an error if Decrypt is off.
	RefuseEnvFiles bool
}

// standIn fits most places where a variable is used: a tag, a port, a count.
const standIn = "1"

// decrypt returns a SOPS file's plaintext, and any other file as it is.
func (l *loader) decrypt(name string, data []byte) (plain []byte, decrypted bool, err error) {
	if !l.SOPS.Decrypt || !sops.IsEncrypted(name, data) {
		return data, false, nil
	}
	plain, err = sops.Decrypt(name, data, l.SOPS.Keys)
	if errors.Is(err, sops.ErrNoKey) && l.SOPS.KeyOptional {
		l.decrypted.unopened = append(l.decrypted.unopened, name)
		return []byte(standIn), true, nil
	}
	if err != nil {
		return nil, false, tree.Position{File: name}.Errorf("cannot be decrypted: %v", err)
	}
	return plain, true, nil
}

// decryptVariables is decrypt for a file of NAME=VALUE lines.
func (l *loader) decryptVariables(name string, data []byte) (plain []byte, decrypted bool, err error) {
	if !l.SOPS.Decrypt && sops.IsEncrypted(name, data) {
		at := &tree.Node{Position: tree.Position{File: name}}
		if l.SOPS.RefuseEnvFiles {
			return nil, false, at.Errorf("is encrypted, and its ciphertext would be deployed; set `sops: true`")
		}
		l.warnings.Advise(at, "is encrypted, and its ciphertext is used as it is; --sops decrypts it")
	}
	unopened := len(l.decrypted.unopened)
	if plain, decrypted, err = l.decrypt(name, data); len(l.decrypted.unopened) == unopened {
		return plain, decrypted, err
	}
	// The names are not encrypted. A format that is not dotenv gives none, and its variables count as unset.
	variables, _ := sops.VariableNames(name, data)
	plain = nil
	for _, variable := range variables {
		if variable.Encrypted {
			variable.Value = standIn
		}
		plain = fmt.Appendf(plain, "%s=%s\n", variable.Name, variable.Value)
	}
	return plain, true, nil
}

// readDotEnv is parseDotEnv for a file that may be encrypted.
func (l *loader) readDotEnv(name string, data []byte, values, fixed map[string]string) error {
	data, decrypted, err := l.decryptVariables(name, data)
	if err != nil {
		return err
	}
	before := maps.Clone(values)
	if decrypted {
		l.decrypted.files = append(l.decrypted.files, name)
	}
	err = parseDotEnv(name, data, values, fixed, &l.warnings)
	for _, variable := range slices.Sorted(maps.Keys(values)) {
		// A plain file can build on a variable of an encrypted one.
		value := values[variable]
		if old, was := before[variable]; (!was || old != value) && (decrypted || l.decrypted.In(value)) {
			l.decrypted.addVariable(variable, value)
		}
	}
	return err
}
