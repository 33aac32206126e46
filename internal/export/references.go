package export

import (
	"cmp"
	"reflect"
	"strconv"
	"strings"

	"github.com/docker/cli/cli/compose/types"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"
	"k8s.io/utils/ptr"

	"github.com/stackop/stackop/api/v1alpha1"
	"github.com/stackop/stackop/internal/swarm/spec"
)

var external = types.External{External: true}

// declare adds an object to a top-level section, and returns its key. describe
// gets the name to spell out, which is empty where the key already implies it.
func declare[T any](f *file, section map[string]T, name string, describe func(spelt string) T) string {
	prefix := spec.FullName(f.snap.Name, "")
	short := strings.TrimPrefix(name, prefix)
	for key, n := short, 2; ; key, n = short+"-"+strconv.Itoa(n), n+1 {
		declaration := describe(unless(name, prefix+key))
		if other, taken := section[key]; !taken || reflect.DeepEqual(other, declaration) {
			section[key] = declaration
			return key
		}
	}
}

func (f *file) attachments(
	service string, networks []swarm.NetworkAttachmentConfig,
) map[string]*types.ServiceNetworkConfig {
	attachments := map[string]*types.ServiceNetworkConfig{}
	for _, network := range networks {
		aliases := network.Aliases
		if last := len(aliases) - 1; last >= 0 && aliases[last] == service {
			aliases = aliases[:last] // The stock CLI appends it.
		}
		key := declare(f, f.Networks, network.Target, func(spelt string) types.NetworkConfig {
			return f.network(network.Target, spelt)
		})
		attachments[key] = &types.ServiceNetworkConfig{Aliases: aliases, DriverOpts: network.DriverOpts}
	}
	return attachments
}

// network describes one of the stack's own as its manifest did: Swarm adds
// options and a subnet that would clash if the network were created again.
func (f *file) network(name, spelt string) types.NetworkConfig {
	live := f.snap.Networks[name]
	if live.Labels[v1alpha1.LabelNamespace] != f.snap.Name {
		return types.NetworkConfig{Name: name, External: external}
	}
	config := types.NetworkConfig{
		Name: spelt, Driver: unless(live.Driver, "overlay"), Internal: live.Internal, Attachable: live.Attachable,
		Labels: usersLabels(live.Labels),
	}
	for _, wanted := range f.stableRecord().Networks {
		if wanted.Name != name {
			continue
		}
		config.DriverOpts = wanted.Options.Options
		if ipam := wanted.Options.IPAM; ipam != nil {
			config.Ipam.Driver = ipam.Driver
			for _, pool := range ipam.Config {
				config.Ipam.Config = append(config.Ipam.Config, &types.IPAMPool{Subnet: pool.Subnet})
			}
		}
	}
	return config
}

// stableRecord is the Record of the last revision that was Ready, or an empty one.
func (f *file) stableRecord() *spec.Stack {
	stable := ptr.Deref(f.snap.State(), v1alpha1.StackStatus{}).Stable
	return cmp.Or(f.snap.Records[stable].Stack, &spec.Stack{})
}

func (f *file) mounts(mounts []mount.Mount) (volumes []types.ServiceVolumeConfig) {
	for _, m := range mounts {
		volume := types.ServiceVolumeConfig{
			Type: string(m.Type), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly,
		}
		options := ptr.Deref(m.VolumeOptions, mount.VolumeOptions{})
		if options.NoCopy {
			volume.Volume = &types.ServiceVolumeVolume{NoCopy: true}
		}
		if m.BindOptions != nil {
			volume.Bind = &types.ServiceVolumeBind{Propagation: string(m.BindOptions.Propagation)}
		}
		if m.TmpfsOptions != nil {
			volume.Tmpfs = &types.ServiceVolumeTmpfs{Size: m.TmpfsOptions.SizeBytes}
		}
		named := m.Type == mount.TypeVolume || (m.Type == mount.TypeCluster && !strings.HasPrefix(m.Source, "group:"))
		if named && m.Source != "" {
			volume.Source = declare(f, f.Volumes, m.Source, func(spelt string) types.VolumeConfig {
				// Only the mount of a volume that is not external carries labels.
				if len(options.Labels) == 0 {
					return types.VolumeConfig{Name: m.Source, External: external}
				}
				driver := ptr.Deref(options.DriverConfig, mount.Driver{})
				return types.VolumeConfig{
					Name: spelt, Driver: driver.Name, DriverOpts: driver.Options, Labels: usersLabels(options.Labels),
				}
			})
		}
		volumes = append(volumes, volume)
	}
	return volumes
}

// attachObjects gives a service its configs, secrets and credential spec.
func (f *file) attachObjects(service *types.ServiceConfig, c *swarm.ContainerSpec) {
	if credentials := ptr.Deref(c.Privileges, swarm.Privileges{}).CredentialSpec; credentials != nil {
		service.CredentialSpec = types.CredentialSpecConfig{File: credentials.File, Registry: credentials.Registry}
	}
	for _, ref := range c.Configs {
		if key := f.object(f.Configs, ref.ConfigName); ref.File == nil {
			service.CredentialSpec.Config = key
		} else {
			service.Configs = append(service.Configs, types.ServiceConfigObjConfig(reference(key, *ref.File)))
		}
	}
	for _, ref := range c.Secrets {
		target := swarm.ConfigReferenceFileTarget(ptr.Deref(ref.File, swarm.SecretReferenceFileTarget{}))
		service.Secrets = append(service.Secrets,
			types.ServiceSecretConfig(reference(f.object(f.Secrets, ref.SecretName), target)))
	}
}

func (f *file) object(section map[string]types.FileObjectConfig, name string) string {
	return declare(f, section, name, func(string) types.FileObjectConfig {
		return types.FileObjectConfig{Name: name, External: external}
	})
}

func reference(key string, target swarm.ConfigReferenceFileTarget) types.FileReferenceConfig {
	const defaultMode = 0o444
	ref := types.FileReferenceConfig{
		Source: key, Target: target.Name, UID: unless(target.UID, "0"), GID: unless(target.GID, "0"),
	}
	if target.Mode != defaultMode {
		ref.Mode = new(uint32(target.Mode))
	}
	return ref
}
