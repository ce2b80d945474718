package install

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// LogSpace is where a pod of farnode's keeps logs, whoever wrote its spec.
type LogSpace struct {
	Dir string
	// IsScratch says that logs.keep.dir is not set.
	IsScratch bool
	// Mounted says that Dir is on Volume, and Writable that farnode can write there, on a volume or not.
	Mounted, Writable bool
	Volume            corev1.VolumeSource
	// Container is farnode's.
	Container *corev1.Container
}

// LogSpace returns that of the Deployment's pods.
func (i *Installation) LogSpace() LogSpace {
	return LogSpaceOf(&i.Deployment.Spec.Template.Spec, i.Config.Logs.Keep.Dir)
}

// LogSpaceOf takes logs.keep.dir as the config file has it.
func LogSpaceOf(spec *corev1.PodSpec, configured string) LogSpace {
	c := containerOf(spec)
	dir := cmp.Or(argument(c.Args, LogDirFlag), configured)
	s := LogSpace{Dir: path.Clean(cmp.Or(dir, variable(c.Env, "TMPDIR"), ScratchDir)), IsScratch: dir == "", Container: c}
	var nearest corev1.VolumeMount
	for _, mount := range c.VolumeMounts {
		holdsDir := strings.HasPrefix(s.Dir+"/", path.Clean(mount.MountPath)+"/")
		if holdsDir && len(mount.MountPath) > len(nearest.MountPath) {
			nearest, s.Mounted = mount, true
		}
	}
	if s.Mounted {
		s.Volume, s.Writable = volumeOf(spec, nearest.Name), !nearest.ReadOnly
		return s
	}
	security := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	s.Writable = security.ReadOnlyRootFilesystem == nil || !*security.ReadOnlyRootFilesystem
	return s
}

// argument returns the last value of a flag.
func argument(args []string, flag string) (value string) {
	for i, arg := range args {
		if joined, found := strings.CutPrefix(arg, flag+"="); found {
			value = joined
		} else if arg == flag && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

func variable(env []corev1.EnvVar, name string) string {
	if at := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); at >= 0 {
		return env[at].Value
	}
	return ""
}
