package install

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Where farnode's pods keep logs. The volumes have names that a user's own are unlikely to have.
const (
	// scratchDir is os.TempDir in the pod.
	scratchDir    = "/tmp"
	scratchVolume = "log-scratch"
	logDir        = "/var/lib/farnode"
	logVolume     = "kept-logs"
	// logDirFlag of farnode run sets logs.keep.dir.
	logDirFlag = "--log-keep-dir"
)

// imageGroup is that of the Dockerfile's user.
const imageGroup = 65532

// LogVolume is the volume that logs.keep.dir is on.
type LogVolume struct {
	// Size is that of a claim to make, and Claim names one that exists. At most one is set.
	Size  *resource.Quantity `json:"size,omitempty"`
	Claim string             `json:"claim,omitempty"`
	// ReadWriteMany says that pods on several machines can mount Claim.
	ReadWriteMany bool `json:"readWriteMany,omitempty"`
	// HostPicksGroup says that the host gives each pod an fsGroup and refuses any other, as OpenShift does.
	HostPicksGroup bool `json:"-"`
}

// ParseLogVolume takes a size, pvc/NAME, or nothing.
func ParseLogVolume(text string) (LogVolume, error) {
	if text == "" {
		return LogVolume{}, nil
	}
	if name, isClaim := strings.CutPrefix(text, "pvc/"); isClaim && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return LogVolume{Claim: name}, nil
	}
	size, err := resource.ParseQuantity(text)
	if err != nil {
		return LogVolume{}, fmt.Errorf("%q is neither a size such as 10Gi, nor pvc/NAME", text)
	}
	return LogVolume{Size: &size}, nil
}

// String returns what ParseLogVolume takes.
func (v LogVolume) String() string {
	switch {
	case v.Size != nil:
		return v.Size.String()
	case v.Claim != "":
		return "pvc/" + v.Claim
	}
	return ""
}

// IsSet reports whether there is a volume.
func (v LogVolume) IsSet() bool { return v.Size != nil || v.Claim != "" }

// TakesOnePod reports whether a second pod might wait for the volume for ever, on another machine.
func (v LogVolume) TakesOnePod() bool { return v.IsSet() && !v.ReadWriteMany }

// LogClaimName is that of the claim which the pods mount, if they mount one.
func (p Plan) LogClaimName() string {
	return cmp.Or(p.LogVolume.Claim, marks.LogClaim(p.Config.NodeName))
}

// LogClaim returns the claim to make for a LogVolume that has a size.
func (p Plan) LogClaim() Object {
	return objectOf(&corev1.PersistentVolumeClaim{
		ObjectMeta: p.meta(p.Namespace, p.LogClaimName()),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *p.LogVolume.Size}},
		},
	})
}

// JoinsLogClaim returns the claim that join has made for a node, if there is one. Labels would not tell it from a user's.
func JoinsLogClaim(ctx context.Context, host *cluster.Host, namespace, node string) (Object, error) {
	claim := objectOf(&corev1.PersistentVolumeClaim{})
	claim.SetNamespace(namespace)
	claim.SetName(marks.LogClaim(node))
	live, err := claim.Live(ctx, host.Dynamic)
	switch {
	case apierrors.IsForbidden(err):
		// Whoever uses no volume needs no right to claims.
		return Object{}, nil
	case err != nil || !live.Exists() || live.GetAnnotations()[marks.CreatedAnnotation] == "":
		return Object{}, err
	}
	return live, nil
}

// mountLogVolume has farnode keep logs on the claim.
func (p Plan) mountLogVolume(spec *corev1.PodSpec) {
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.LogClaimName()}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: logVolume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	container := &spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: logVolume, MountPath: logDir})
	container.Args = append(container.Args, logDirFlag, logDir)
	// A new disk belongs to root, until the kubelet gives it to the pod's group.
	spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	if !p.LogVolume.HostPicksGroup {
		spec.SecurityContext.FSGroup = new(int64(imageGroup))
	}
}
