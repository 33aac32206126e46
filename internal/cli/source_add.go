package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	sourceapi "github.com/stackop/stackop/api/source/v1alpha1"
	"github.com/stackop/stackop/internal/cli/view"
	"github.com/stackop/stackop/internal/git"
	"github.com/stackop/stackop/internal/report"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/source"
	"github.com/stackop/stackop/internal/stackfile/manifest"
	"github.com/stackop/stackop/internal/swarm/store"
	"github.com/stackop/stackop/internal/text"
)

func newSourceAdd(s *session) *cobra.Command {
	add := &sourceAdd{sourceCommand: sourceCommand{session: s}, plaintext: map[string][]byte{}}
	cmd := &cobra.Command{
		Use:   "add URL [NAME]",
		Short: "Deploy a repository's stacks, now and at each commit",
		Long: `Read a repository, show what deploying it would change, and store it as a Source.
Its credentials are sealed to the controllers' key. A Source of the same name is replaced.

The name is the repository's by default. With neither -c nor --discover, it looks
for a Compose file at the top, and then for one in each directory.

It then waits for the result, and exits as apply would.`,
		Example: `  stackop source add https://git.example/ops/shop.git --token-file token.txt
  stackop source add git@git.example:ops/infra.git --ssh-key deploy_key --discover 'apps/*/compose.yml'
  stackop source add https://git.example/ops/infra.git -c shop/compose.yml --stack shop --adopt --yes`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return usageError(cmd, errors.New("add takes a repository's URL, and perhaps a name for the Source"))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			add.manifest.Spec.Git.URL = args[0]
			if len(args) > 1 {
				add.name = args[1]
			}
			return withFlagsOfFields(add.run(cmd.Context()))
		},
	}
	add.flags.addTo(cmd, &add.manifest.Spec)
	add.format.addTo(cmd)
	add.waiting.addTo(cmd)
	return cmd
}

// sourceAdd is one run of `source add`.
type sourceAdd struct {
	sourceCommand
	flags    sourceFlags
	manifest sourceapi.Source
	sealer   secrets.Sealer
	// plaintext has each credential by its sealed form, which only the controllers could open.
	plaintext map[string][]byte
}

// addedSource is the document of `source add`.
type addedSource struct {
	Plans []report.Plan `json:"plans"`
	// Manifest is set by --dry-run, and Source otherwise.
	Manifest string         `json:"manifest,omitempty"`
	Source   *report.Source `json:"source,omitempty"`
}

func (a *sourceAdd) run(ctx context.Context) error {
	address, err := git.ParseURL(a.manifest.Spec.Git.URL)
	if err != nil {
		return &exitError{exitInvalid, err}
	}
	a.name = cmp.Or(a.name, nameOfRepository(address))
	if a.Client, err = a.client(); err != nil {
		return err
	}
	if err := a.RequireController(ctx, nothingStored); err != nil {
		return err
	}
	if a.sealer, err = secrets.NewSealer(ctx, a.Engine, a.flags.recipients); err != nil {
		return err
	}
	if err := a.completeManifest(ctx, address); err != nil {
		return err
	}
	plans, err := a.preview(ctx)
	if err != nil {
		return err
	}
	data, err := a.encode()
	if err != nil {
		return err
	}
	if a.flags.dryRun {
		return show(a.session, a.format, addedSource{Plans: plans, Manifest: string(data)}, func(addedSource) {
			_, _ = a.stdout.Write(data)
		})
	}
	return a.store(ctx, data, plans)
}

// nameOfRepository is the last part of its path, made fit for a name.
func nameOfRepository(address git.Address) string {
	name := strings.TrimSuffix(path.Base(address.Path), ".git")
	return strings.Trim(strings.ReplaceAll(name, ".", "-"), "-_")
}

// encode checks the manifest as the controllers will.
func (a *sourceAdd) encode() ([]byte, error) {
	a.manifest.Name = a.name
	data, err := manifest.EncodeSource(a.manifest)
	if err != nil {
		return nil, err
	}
	_, err = source.Parse("", data)
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		fault.Line = 0 // The user has not seen this file.
	}
	return data, err
}

func (a *sourceAdd) store(ctx context.Context, data []byte, plans []report.Plan) error {
	existing, err := a.Source(ctx, a.name)
	if err != nil {
		return err
	}
	question := fmt.Sprintf("Store the Source %s? Whoever can push to it then commands this swarm.", a.name)
	old, replaces := existing.InForce()
	if replaces {
		question = fmt.Sprintf("Replace the Source %s? Only the settings given now are kept.", a.name)
		if stacks := outOfStep(old); len(stacks) > 0 {
			a.warn("whatever the plan shows, what someone has done to " + text.List(stacks) +
				" stands, unless the new settings change it")
		}
	}
	if !a.flags.yes && !a.confirm(ctx, question) {
		return errors.New("nothing was stored; answer yes, or give --yes")
	}
	id, err := a.SubmitSource(ctx, a.name, data)
	if err != nil {
		return err
	}
	a.people().Say("Stored the Source " + a.name + ".")
	if a.manifest.Spec.Webhook != nil {
		a.people().Say("Point the forge's push webhook at http://NODE:PORT/hooks/" + a.name +
			". `stackop install --git-webhook-port PORT` opens the port.")
	}
	if a.flags.detach {
		return show(a.session, a.format, addedSource{Plans: plans}, func(addedSource) {})
	}
	a.people().Say("")
	config, err := a.awaitSettled(ctx, id)
	if err == nil && !replaces {
		config, err = a.deployAsPlanned(ctx, config, plans)
	}
	if err != nil {
		return err
	}
	document := addedSource{Plans: plans, Source: new(report.SourceOf(a.name, config))}
	if err := show(a.session, a.format, document, a.printResult); err != nil {
		return err
	}
	return exitOfSource(config)
}

func (a *sourceAdd) printResult(added addedSource) {
	result, shown := *added.Source, source.Warnings(a.manifest.Spec)
	result.Warnings = slices.DeleteFunc(result.Warnings, func(warning string) bool {
		return slices.Contains(shown, warning)
	})
	a.out.Source(result)
}

// deployAsPlanned submits the stacks that an earlier Source of this name had, and that a person has changed since.
// The controllers cannot tell that from a config which was removed only to be edited, and so leave them alone.
func (a *sourceAdd) deployAsPlanned(
	ctx context.Context, config store.Source, plans []report.Plan,
) (store.Source, error) {
	stacks := slices.DeleteFunc(outOfStep(config), func(stack string) bool {
		return !slices.ContainsFunc(plans, func(plan report.Plan) bool { return plan.Stack == stack })
	})
	if len(stacks) == 0 {
		return config, nil
	}
	id, err := a.SubmitSync(ctx, sourceapi.SyncSpec{Source: a.name, Resubmit: stacks}, store.Provenance{})
	if err != nil {
		return config, err
	}
	if _, err := a.AwaitSync(ctx, id); err != nil {
		return config, a.stoppedWaiting(err)
	}
	return a.awaitSettled(ctx, config.ID)
}

func outOfStep(config store.Source) (stacks []string) {
	for _, stack := range report.SourceOf("", config).Stacks {
		if stack.State == sourceapi.StackOutOfStep {
			stacks = append(stacks, stack.Stack)
		}
	}
	return stacks
}

// people prints on standard output, unless that is for a document.
func (a *sourceAdd) people() *view.Printer {
	if a.format.json || a.flags.dryRun {
		return a.err
	}
	return a.out
}
