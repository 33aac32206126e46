package source

import (
	"errors"
	"io/fs"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
)

// usualNames are those of Compose files, in Docker Compose's order, after the ones that are meant for a swarm.
var usualNames = []string{
	"stack.yaml", "stack.yml", "docker-stack.yml", "compose.yaml", "compose.yml", "docker-compose.yaml",
	"docker-compose.yml",
}

// Guess finds a repository's stacks: one of this name at its top, or else the pattern that matches most directories.
func Guess(files fs.FS, name string) (stacks []sourceapi.Stack, pattern string, err error) {
	for _, file := range usualNames {
		if info, err := fs.Stat(files, file); err == nil && !info.IsDir() {
			return []sourceapi.Stack{{Name: name, Files: []string{file}}}, "", nil
		}
	}
	dirs := []string{"*/"}
	top, _ := fs.ReadDir(files, ".")
	for _, entry := range top {
		if entry.IsDir() && entry.Name()[0] != '.' {
			dirs = append(dirs, entry.Name()+"/*/")
		}
	}
	most := 0
	for _, dir := range dirs {
		for _, file := range usualNames {
			if matches, _ := fs.Glob(files, dir+file); len(matches) > most {
				most, pattern = len(matches), dir+file
			}
		}
	}
	if most == 0 {
		return nil, "", errors.New("the repository has no Compose file with a usual name")
	}
	return nil, pattern, nil
}
