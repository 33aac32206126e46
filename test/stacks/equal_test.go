package stacks_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stackop/stackop/internal/swarm/engine"
	"github.com/stackop/stackop/internal/swarm/spec"
	"github.com/stackop/stackop/test/lab"
)

// The engine is the judge: our spec is written over the stock CLI's, and must
// read back the same, field for field, with no canonical form in between.
func TestSpecsEqualTheStockCLIs(t *testing.T) {
	eachSample(t, true, func(t *testing.T, d deployment) {
		stock, ids := d.deployWithTheStockCLI(t), d.ids(t)
		if got, want := len(d.bundle.Stack.Services), len(stock); got != want {
			t.Fatalf("we have %d services and the stock CLI %d", got, want)
		}
		for _, service := range d.bundle.Stack.Services {
			ours, err := spec.Bind(d.withStockNames(service.Spec), ids)
			if err != nil {
				t.Fatal(err)
			}
			lab.Eventually(t, "the update of "+ours.Name, func() error {
				live := d.services(t)[ours.Name]
				return d.engine.UpdateService(t.Context(), live.ID, live.Version, ours, "")
			})
		}
		for name, ours := range d.services(t) {
			if diff := cmp.Diff(stock[name].Spec, ours.Spec, objectOrder...); diff != "" {
				t.Errorf("%s (-stock +ours):\n%s", name, diff)
			}
		}
		d.checkNetworks(t)
		d.checkConfigs(t)
	})
}

// objectOrder hides the order of configs and secrets, which follows from their names.
var objectOrder = []cmp.Option{
	cmpopts.SortSlices(func(a, b *swarm.ConfigReference) bool { return a.File.Name < b.File.Name }),
	cmpopts.SortSlices(func(a, b *swarm.SecretReference) bool { return a.File.Name < b.File.Name }),
}

func (d deployment) withStockNames(s swarm.ServiceSpec) swarm.ServiceSpec {
	for _, object := range d.bundle.Stack.Objects {
		if object.Stock != "" {
			s = spec.RenameObject(s, object.Kind, object.Name, object.Stock)
		}
	}
	return s
}

func (d deployment) checkNetworks(t *testing.T) {
	lab.Eventually(t, "the stock CLI's networks to be ours", func() error {
		listed, err := d.engine.Networks(t.Context(), d.own())
		stock, ours := map[string]engine.Network{}, map[string]engine.Network{}
		for _, network := range listed {
			delete(network.Options, "com.docker.network.driver.overlay.vxlanid_list") // Swarm's own
			stock[network.Name] = network
		}
		for _, network := range d.bundle.Stack.Networks {
			o, live := network.Options, stock[network.Name]
			if o.IPAM != nil && live.Driver == "" { // Swarm could not allocate its subnets, and so shows neither
				o.Driver, o.Options = "", nil
			}
			if !network.External {
				ours[network.Name] = engine.Network{
					ID: live.ID, Name: network.Name, Labels: o.Labels, Driver: o.Driver, Attachable: o.Attachable, Internal: o.Internal, Options: o.Options,
					IPAM: live.IPAM,
				}
			}
		}
		if diff := cmp.Diff(stock, ours, cmpopts.EquateEmpty()); diff != "" {
			return errors.Join(err, errors.New("-stock +ours:\n"+diff))
		}
		return err
	})
}

func (d deployment) checkConfigs(t *testing.T) {
	for _, ours := range d.bundle.Configs {
		i := slices.IndexFunc(d.bundle.Stack.Objects, func(o spec.Object) bool { return o.Name == ours.Name })
		stock, err := d.engine.Config(t.Context(), d.bundle.Stack.Objects[i].Stock)
		if err != nil {
			t.Fatal(err)
		}
		labels := maps.Clone(ours.Labels)
		maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "stackop.") })
		if !bytes.Equal(stock.Spec.Data, ours.Data) || !maps.Equal(stock.Spec.Labels, labels) || !cmp.Equal(stock.Spec.Templating, ours.Templating) {
			t.Errorf("config %s differs from the stock CLI's %s", ours.Name, stock.Spec.Name)
		}
	}
}
