package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/secrets/sops"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/stackfile/bundle"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/stackfile/tree"
	"github.com/stackop/stackop/internal/text"
)

type validateOptions struct {
	input                inputFlags
	discover, repository string
}

func newValidate(s *session) *cobra.Command {
	var options validateOptions
	cmd := &cobra.Command{
		Use:   "validate -c FILE... [STACK]",
		Short: "Check Compose files, a manifest or a whole repository, with no swarm",
		Long: `Check Compose files or a manifest, with no swarm and no network.

Given a Source's manifest, or --discover, it checks every stack of a checkout as the
controllers would read it. SOPS files need no key: their values are then not checked.`,
		Example: `  stackop validate -c compose.yml shop
  stackop validate --strict -c stack.yaml
  stackop validate -c source.yaml
  stackop validate --discover 'apps/*/compose.yml'`,
		RunE: func(cmd *cobra.Command, args []string) error { return s.validate(cmd.Context(), options, args) },
	}
	options.input.addTo(s, cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if options.discover != "" {
			return noArguments(cmd, args)
		}
		return options.input.checkArguments(cmd, args)
	}
	cmd.Flags().StringVar(&options.discover, "discover", "", "Check each match of `PATTERN` as a Source's stack")
	cmd.Flags().StringVar(&options.repository, "repository", ".",
		"`DIRECTORY` of the checkout that a Source's paths start in")
	cmd.MarkFlagsMutuallyExclusive("discover", "compose-file")
	cmd.MarkFlagsMutuallyExclusive("discover", "file")
	return cmd
}

func (s *session) validate(ctx context.Context, options validateOptions, args []string) error {
	spec, err := options.sourceSpec(&options.input.options, s.stdin)
	if err != nil {
		return err
	}
	if spec != nil {
		return s.validateRepository(ctx, *spec, options)
	}
	options.input.options.DefaultStack = "stack"
	loaded, err := s.load(ctx, options.input, args, nil)
	if err != nil {
		return err
	}
	s.out.Success("Valid: " + text.Count(len(loaded.Stack.Services), "service") + ".")
	return nil
}

// sourceSpec returns nil if the input is one stack. It then leaves in load whatever it has read of standard input.
func (o validateOptions) sourceSpec(load *bundle.Options, stdin io.Reader) (*sourceapi.SourceSpec, error) {
	if o.discover != "" {
		spec := &sourceapi.SourceSpec{Discover: o.discover, Defaults: sourceapi.StackSettings{
			EnvFiles: load.EnvFiles, Profiles: load.Profiles, SOPS: &load.SOPS.Decrypt,
		}}
		if errs := spec.ValidateStacks(field.NewPath("spec")); len(errs) > 0 {
			return nil, &manifest.Error{Cause: fmt.Sprintf("%q %s", errs[0].BadValue, errs[0].Detail)}
		}
		return spec, nil
	}
	if len(load.Files) != 1 {
		return nil, nil
	}
	name := load.Files[0]
	var data []byte
	if name == "-" {
		data, _ = io.ReadAll(io.LimitReader(stdin, tree.MaxBytes+1))
		name, load.Stdin = "standard input", bytes.NewReader(data)
	} else if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() <= tree.MaxBytes {
		data, _ = os.ReadFile(name) // A pipe could be read only once. The loader reports any error.
	}
	if kind, _ := manifest.IdentifySource(data); kind == "" {
		return nil, nil
	}
	parsed, err := source.Parse(name, data)
	if err != nil {
		return nil, err
	}
	return &parsed.Spec, nil
}

// validateRepository goes on after a fault, so that one run shows each stack's.
func (s *session) validateRepository(ctx context.Context, spec sourceapi.SourceSpec, options validateOptions) error {
	root, err := os.OpenRoot(options.repository)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	keys, err := sops.LocalKeys(os.Getenv)
	if err != nil {
		return err
	}
	s.warn(source.Warnings(spec)...)
	renderer := source.Renderer{Spec: spec, Keys: keys, KeyOptional: true, Strict: options.input.options.Strict}
	stacks, err := renderer.Render(ctx, source.WorkTree{FS: root.FS()}, nil)
	if err == nil && len(stacks) == 0 {
		err = fmt.Errorf("%s matches no file; run this at the top of the checkout, or give --repository", spec.Discover)
	}
	if err != nil {
		return &exitError{exitInvalid, err}
	}
	var invalid []string
	for _, stack := range stacks {
		if !s.reportStack(stack) {
			invalid = append(invalid, stack.Name)
		}
	}
	if len(invalid) > 0 {
		return &exitError{exitInvalid, fmt.Errorf("%d of %s cannot be deployed: %s",
			len(invalid), text.Count(len(stacks), "stack"), text.List(invalid))}
	}
	s.out.Success("Valid: " + text.Count(len(stacks), "stack") + ".")
	return nil
}

func (s *session) reportStack(stack source.Stack) (valid bool) {
	s.err.Warn(stack.Warnings...)
	switch _, unchecked := errors.AsType[*bundle.UncheckedError](stack.Err); {
	case unchecked:
		s.err.Warn(stack.Name + ": " + stack.Err.Error())
	case stack.Err != nil:
		s.err.Error(stack.Name + ": " + stack.Err.Error())
		return false
	case len(stack.Bundle.Unopened) > 0:
		s.out.Say(fmt.Sprintf("%s: %s; not checked, for lack of a key: %s", stack.Name,
			text.Count(len(stack.Bundle.Stack.Services), "service"), text.List(stack.Bundle.Unopened)))
	default:
		s.out.Say(stack.Name + ": " + text.Count(len(stack.Bundle.Stack.Services), "service"))
	}
	return true
}
