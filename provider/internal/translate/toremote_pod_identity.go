package translate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// injection is what one of the host's admission steps adds to give a pod the host's identity.
// It is known by its token volume, so the same variables in a pod without that volume are the user's.
type injection struct {
	volumePrefix string
	env          []string
}

const (
	tokenVolumePrefix = "kube-api-access-"
	awsEndpointsEnv   = "AWS_STS_REGIONAL_ENDPOINTS"
)

var (
	azureEnv = []string{"AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST"}

	injections = []injection{
		{tokenVolumePrefix, nil},
		{"aws-iam-token", []string{awsEndpointsEnv, "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"}},
		{"eks-pod-identity-token", []string{awsEndpointsEnv, "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}},
		{"azure-identity-token", azureEnv},
		{"azure-workload-identity-reserved-", azureEnv},
	}
)

func (i injection) made(volume corev1.Volume) bool {
	return strings.HasPrefix(volume.Name, i.volumePrefix) && projectsToken(volume.Projected)
}

func projectsToken(projected *corev1.ProjectedVolumeSource) bool {
	isToken := func(p corev1.VolumeProjection) bool { return p.ServiceAccountToken != nil }
	return projected != nil && slices.ContainsFunc(projected.Sources, isToken)
}

// accountDeclinesToken reports whether the host's admission gave no token to a pod that left the choice to its service account.
func accountDeclinesToken(host *corev1.Pod) bool {
	admitted := !host.CreationTimestamp.IsZero()
	hasToken := slices.ContainsFunc(host.Spec.Volumes, injection{volumePrefix: tokenVolumePrefix}.made)
	return admitted && host.Spec.AutomountServiceAccountToken == nil && !hasToken
}

// stripIdentity removes the host's identity, so that the remote's admission can add its own.
func stripIdentity(spec *corev1.PodSpec) {
	for _, injected := range injections {
		at := slices.IndexFunc(spec.Volumes, injected.made)
		// Admission adds no token to a pod that declines one, so such a volume is the user's.
		isUsers := injected.volumePrefix == tokenVolumePrefix && !ptr.Deref(spec.AutomountServiceAccountToken, true)
		if at < 0 || isUsers {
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

func (i injection) added(e corev1.EnvVar) bool { return slices.Contains(i.env, e.Name) }

func (i injection) strip(env []corev1.EnvVar) []corev1.EnvVar {
	for at := 0; at+2 < len(env); at++ {
		if i.addedRegion(env[at], env[at+1], env[at+2]) {
			env = slices.Delete(env, at, at+2)
			break
		}
	}
	return slices.DeleteFunc(env, i.added)
}

// addedRegion reports whether the first two of three variables are the host's region. EKS adds it only to a container
// that sets none: as a pair, just before its variables for credentials.
func (i injection) addedRegion(first, second, next corev1.EnvVar) bool {
	isRegionPair := first.Name == "AWS_DEFAULT_REGION" && second.Name == "AWS_REGION" && first.Value == second.Value
	credentialsFollow := i.added(next) && strings.HasPrefix(next.Name, "AWS_") && next.Name != awsEndpointsEnv
	return isRegionPair && credentialsFollow
}
