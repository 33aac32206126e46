package sops

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"filippo.io/age"
)

const maxKeyFile = 1 << 20

// LocalKeys finds a person's keys where sops looks: in SOPS_AGE_KEY, the files that SOPS_AGE_KEY_FILE and
// SOPS_AGE_SSH_PRIVATE_KEY_FILE name, sops/age/keys.txt in the user's configuration directory, and
// ~/.ssh/id_ed25519 and id_rsa. It runs no command.
//
// A default file is skipped if it is missing or empty, or needs a passphrase or a plugin. For a file that a
// variable names, that is an error. With the first error, LocalKeys still returns all the keys that it found.
func LocalKeys(getenv func(string) string) ([]age.Identity, error) {
	var keys []age.Identity
	var firstErr error
	add := func(place string, found []age.Identity, err error) {
		keys = append(keys, found...)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", place, err)
		}
	}
	if text := getenv("SOPS_AGE_KEY"); text != "" {
		found, err := ParseKeys([]byte(text))
		add("SOPS_AGE_KEY", found, err)
	}
	for _, variable := range []string{"SOPS_AGE_KEY_FILE", "SOPS_AGE_SSH_PRIVATE_KEY_FILE"} {
		if path := getenv(variable); path != "" {
			found, err := readKeys(path)
			add(variable, found, err)
		}
	}
	for _, path := range defaultKeyFiles(runtime.GOOS, getenv) {
		if found, err := readKeys(path); !isSkipped(err) {
			add(path, found, err)
		}
	}
	return keys, firstErr
}

func isSkipped(err error) bool {
	for _, reason := range []error{fs.ErrNotExist, syscall.ENOTDIR, errNoKeys, errPassphrase, errPlugin} {
		if errors.Is(err, reason) {
			return true
		}
	}
	return false
}

func defaultKeyFiles(goos string, getenv func(string) string) []string {
	home, config := getenv("HOME"), getenv("XDG_CONFIG_HOME")
	switch {
	case goos == "windows":
		home, config = getenv("USERPROFILE"), getenv("AppData")
	case home == "":
	case goos == "darwin":
		config = cmp.Or(config, filepath.Join(home, "Library", "Application Support"))
	default:
		config = cmp.Or(config, filepath.Join(home, ".config"))
	}
	var files []string
	if config != "" {
		files = append(files, filepath.Join(config, "sops", "age", "keys.txt"))
	}
	if home != "" {
		files = append(files, filepath.Join(home, ".ssh", "id_ed25519"), filepath.Join(home, ".ssh", "id_rsa"))
	}
	return files
}

func readKeys(path string) ([]age.Identity, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile))
	if err != nil {
		return nil, unreadable(err)
	}
	return ParseKeys(data)
}

// unreadable leaves out the path, because people put the key itself in a variable that should name its file.
func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read the key file (%w): check its path and permissions", err)
}
