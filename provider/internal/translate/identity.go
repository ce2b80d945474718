package translate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// injection is what one of the host's admission steps adds to give a pod the host's identity.
// It is known by its token volume, so the same variables in a pod without that volume are the user's.
type injection struct {
	volumePrefix string
	env          []string
}

const tokenVolumePrefix = "kube-api-access-"

var (
	awsRegionEnv = []string{"AWS_DEFAULT_REGION", "AWS_REGION"}
	azureEnv     = []string{"AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST"}

	injections = []injection{
		{tokenVolumePrefix, nil},
		{"aws-iam-token", []string{"AWS_STS_REGIONAL_ENDPOINTS", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"}},
		{"eks-pod-identity-token", []string{"AWS_STS_REGIONAL_ENDPOINTS", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}},
		{"azure-identity-token", azureEnv},
		{"azure-workload-identity-reserved-", azureEnv},
	}
)

func (i injection) made(volume corev1.Volume) bool {
	return strings.HasPrefix(volume.Name, i.volumePrefix) && volume.Projected != nil &&
		slices.ContainsFunc(volume.Projected.Sources, func(p corev1.VolumeProjection) bool { return p.ServiceAccountToken != nil })
}

func hasTokenVolume(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, injection{volumePrefix: tokenVolumePrefix}.made)
}

// stripIdentity removes the host's identity, so that the remote's admission can add its own.
func stripIdentity(spec *corev1.PodSpec) {
	for _, injected := range injections {
		at := slices.IndexFunc(spec.Volumes, injected.made)
		// Admission adds no token to a pod that declines one, so such a volume is the user's.
		if declined := spec.AutomountServiceAccountToken != nil && !*spec.AutomountServiceAccountToken; at < 0 || declined && injected.volumePrefix == tokenVolumePrefix {
			continue
		}
		volume := spec.Volumes[at].Name
		spec.Volumes = slices.Delete(spec.Volumes, at, at+1)
		eachContainer(spec, func(c *corev1.Container) {
			c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
			c.Env = injected.strip(c.Env)
		})
	}
}

func (i injection) strip(env []corev1.EnvVar) []corev1.EnvVar {
	injected := func(e corev1.EnvVar) bool { return slices.Contains(i.env, e.Name) }
	// EKS adds the host's region only to a container that sets none: as a pair, just before its other variables.
	for at := 0; at+2 < len(env); at++ {
		if slices.Equal([]string{env[at].Name, env[at+1].Name}, awsRegionEnv) && env[at].Value == env[at+1].Value &&
			injected(env[at+2]) && strings.HasPrefix(env[at+2].Name, "AWS_") && env[at+2].Name != "AWS_STS_REGIONAL_ENDPOINTS" {
			env = slices.Delete(env, at, at+2)
			break
		}
	}
	return slices.DeleteFunc(env, injected)
}
