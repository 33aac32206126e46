package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackop/stackop/internal/client"
	"github.com/stackop/stackop/internal/hostfs"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/swarm/engine"
)

// inputFlags are those of every command that reads the user's files.
type inputFlags struct {
	options      bundle.Options
	resolveImage string
}

func (f *inputFlags) addTo(s *session, cmd *cobra.Command) {
	cmd.Args, cmd.ValidArgsFunction = f.checkArguments, s.completeStack()
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.options.Files, "compose-file", "c", nil,
		"A Compose `FILE` or a manifest, or - for standard input; later ones override earlier ones")
	flags.VarP(flags.Lookup("compose-file").Value, "file", "f", "The same as -c `FILE`")
	flags.StringArrayVar(&f.options.EnvFiles, "env-file", nil,
		"Read ${VARIABLES} from `FILE`; the environment overrides it")
	flags.StringSliceVar(&f.options.Profiles, "profile", nil, "Include the services of this Compose `PROFILE`")
	flags.BoolVar(&f.options.Strict, "strict", false, "Treat warnings about the files as errors")
	flags.BoolVar(&f.options.SOPS.Decrypt, "sops", false,
		"Decrypt the SOPS files of secrets, configs and variables, with the age keys that sops would use")
	flags.StringVar(&f.resolveImage, "resolve-image", "",
		"`WHEN` to pin a tag to a digest: always, changed or never (default: changed)")
	completeFlag(cmd, "resolve-image",
		cobra.FixedCompletions([]string{"always", "changed", "never"}, cobra.ShellCompDirectiveNoFileComp))
	flags.BoolFunc("adopt", "Take over services that docker stack deploy made", setBool(&f.options.Adopt))
	flags.BoolFunc("prune", "Remove services that are no longer in the files", setBool(&f.options.Prune))
}

// setBool is for a flag that overrules the file only when it is given.
func setBool(target **bool) func(string) error {
	return func(text string) error {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("use true or false")
		}
		*target = &value
		return nil
	}
}

func (f *inputFlags) checkArguments(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		if slices.Contains([]string{".yml", ".yaml", ".json"}, filepath.Ext(arg)) {
			return usageError(cmd, fmt.Errorf("%[1]s looks like a file: give it as -c %[1]s", arg))
		}
	}
	switch {
	case len(args) > 1:
		return usageError(cmd, fmt.Errorf("%s takes the name of one stack, and got %d", cmd.Name(), len(args)))
	case len(f.options.Files) == 0:
		return usageError(cmd, errors.New("name a Compose file or a manifest with -c"))
	}
	return nil
}

// saltSource gets the salt that secrets are named by.
type saltSource func(context.Context, engine.Engine) ([]byte, error)

// load reads the user's files and prints the warnings. It reaches the swarm only
// if a secret needs the salt, and never if salt is nil.
func (s *session) load(ctx context.Context, f inputFlags, args []string, salt saltSource) (*bundle.Bundle, error) {
	options := f.options
	options.FS = hostfs.FS{}
	options.Stdin, options.Environ = cmp.Or(options.Stdin, s.stdin), os.Environ()
	if len(args) > 0 {
		options.Stack = args[0]
	}
	var err error
	if options.Images, err = bundle.ImagePolicy(f.resolveImage); err != nil {
		return nil, err
	}
	if options.SOPS.Decrypt {
		if options.SOPS.Keys, err = sops.LocalKeys(os.Getenv); err != nil {
			return nil, err
		}
	}
	if salt != nil {
		options.Salt = func() ([]byte, error) {
			e, err := s.engine()
			if err != nil {
				return nil, err
			}
			return salt(ctx, e)
		}
	}
	loaded, err := bundle.Load(options)
	s.warn(loaded.Warnings...)
	return loaded, err
}

// saltOrPlaceholder writes nothing. Before there is a salt, no secret has been named by one, so any will do.
func saltOrPlaceholder(ctx context.Context, e engine.Engine) ([]byte, error) {
	salt, err := secrets.FindSalt(ctx, e)
	if errors.Is(err, engine.ErrNotFound) {
		return []byte("not installed yet"), nil
	}
	return salt, err
}

// withLogins adds the user's logins for the stack's registries, if they asked for that.
func (s *session) withLogins(loaded *bundle.Bundle, asked bool) (client.Input, error) {
	if !asked {
		return client.Input{Bundle: loaded}, nil
	}
	logins, err := client.LoginsFor(loaded.Stack, s.docker.authFor)
	return client.Input{Bundle: loaded, Logins: logins}, err
}
