package install

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// LogSpace is where a pod of farnode's keeps logs, whoever wrote its spec.
type LogSpace struct {
	Dir string
	// IsScratch says that logs.keep.dir is not set.
	IsScratch bool
	Writable  bool
	// Volume is what Dir is on. It is the zero value for the container's own file system.
	Volume corev1.VolumeSource
	// Limit is the least use of ephemeral storage at which the kubelet evicts the pod, or nil.
	Limit *resource.Quantity
}

// IsEphemeral reports whether the logs go with the pod.
func (s LogSpace) IsEphemeral() bool {
	return s.Volume.EmptyDir != nil || s.Volume == corev1.VolumeSource{}
}

// LogSpace returns that of the Deployment's pods.
func (i *Installation) LogSpace() LogSpace {
	return LogSpaceOf(&i.Deployment.Spec.Template.Spec, i.Config.Logs.Keep.Dir)
}

// LogSpaceOf takes logs.keep.dir as the config file has it.
func LogSpaceOf(spec *corev1.PodSpec, configured string) LogSpace {
	c := containerOf(spec)
	dir := cmp.Or(argument(c.Args, logDirFlag), configured)
	s := LogSpace{Dir: path.Clean(cmp.Or(dir, variable(c.Env, "TMPDIR"), scratchDir)), IsScratch: dir == ""}
	if mount := mountOf(c, s.Dir); mount.Name != "" {
		s.Volume, s.Writable = volumeOf(spec, mount.Name), !mount.ReadOnly
	} else {
		readOnly := cmp.Or(c.SecurityContext, &corev1.SecurityContext{}).ReadOnlyRootFilesystem
		s.Writable = readOnly == nil || !*readOnly
	}
	if s.Volume.EmptyDir != nil {
		s.Limit = s.Volume.EmptyDir.SizeLimit
	}
	limit, isLimited := c.Resources.Limits[corev1.ResourceEphemeralStorage]
	if isLimited && (s.Limit == nil || limit.Cmp(*s.Limit) < 0) {
		s.Limit = &limit
	}
	return s
}

// mountOf returns the innermost mount that holds a directory, or the zero value.
func mountOf(c *corev1.Container, dir string) (innermost corev1.VolumeMount) {
	for _, mount := range c.VolumeMounts {
		holdsDir := strings.HasPrefix(dir+"/", path.Clean(mount.MountPath)+"/")
		if holdsDir && len(mount.MountPath) > len(innermost.MountPath) {
			innermost = mount
		}
	}
	return innermost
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
