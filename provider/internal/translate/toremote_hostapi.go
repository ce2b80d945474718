package translate

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/marks"
)

// HostAPIPort is the port of the stand-in that leads to the host's API.
const HostAPIPort = 443

const (
	hostAPIVolume = "farnode-host-api"
	accountPath   = "/var/run/secrets/kubernetes.io/serviceaccount"
	// tokenSeconds is what admission asks for. An API server lets a token of just this length last longer, for clients that never reload it.
	tokenSeconds = 3607
	// apiHost is a name and not the stand-in's address, so that one certificate serves every remote namespace.
	apiHost = APIService + "." + metav1.NamespaceDefault + ".svc"
)

// APIServerService is the Service of a cluster's API server.
var APIServerService = types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: APIService}

// HostAPI is how the pods of the accounts in network.hostAPI reach farnode's proxy for the host's API server.
type HostAPI struct {
	// Address is that of the stand-in.
	Address string
	// Domain is the host's cluster domain.
	Domain string
	// CA is the PEM of the authority that signs the proxy's certificate.
	CA string
	// Problem says why a new pod would not get through yet.
	Problem error
}

func (a HostAPI) isKnown() bool { return a.Address != "" && a.CA != "" }

// standIn is the alias as a copy records it.
func (a HostAPI) standIn() HostAlias {
	return HostAlias{Service: marks.HostAPIService, Address: a.Address}
}

func (r Rules) listsAccount(hostNamespace, account string) bool {
	return r.Config.Network.ListsAccount(hostNamespace, account) && !slices.Contains(r.accountsLeftAlone, account)
}

func accountIn(spec *corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, defaultAccount)
}

// leadPodToHostAPI changes the copy of a listed account's pod, and no other.
func (r Rules) leadPodToHostAPI(host, copied *corev1.Pod) (isListed bool, err error) {
	account := accountIn(&host.Spec)
	if !r.listsAccount(host.Namespace, account) {
		return false, nil
	}
	copied.Annotations = labels.Merge(copied.Annotations, r.hostAPIAnnotations(host.Namespace, account))
	r.leadToHostAPI(&copied.Spec, host.Namespace)
	return true, r.refuseHostNetwork(&copied.Spec, account)
}

// hostAPIAnnotations are what a pod's files are made from, so that it needs no other object on the remote.
func (r Rules) hostAPIAnnotations(hostNamespace, account string) labels.Set {
	return labels.Set{
		marks.HostAccountAnnotation: account, marks.HostNamespaceAnnotation: hostNamespace, marks.HostAPICAAnnotation: r.HostAPI.CA,
	}
}

// noteHostAPI records the stand-in on a copy that uses it, which keeps its address from passing to another Service.
func noteHostAPI[T metav1.Object](r Rules, copied Copy[T]) {
	if copied.UsesHostAPI && r.HostAPI.isKnown() {
		noteAliases(copied.Object, r.HostAPI.standIn())
	}
}

func (r Rules) refuseHostNetwork(spec *corev1.PodSpec, account string) error {
	if !spec.HostNetwork {
		return nil
	}
	return r.refuseHostAPI(account, "a pod on its node's network has no address of its own, by which farnode would know it")
}

func (r Rules) refuseHostAPI(account, why string) error {
	return r.refuse("service account %q is in network.hostAPI in farnode's config, so its pods talk to the host's API server, but %s; "+
		"use an account that is not listed", account, why)
}

// leadToHostAPI changes all that a client's in-cluster config is made of, but for the token, which stays the remote's.
// The pod must have the hostAPIAnnotations.
func (r Rules) leadToHostAPI(spec *corev1.PodSpec, hostNamespace string) {
	addAliases(spec, hostNamespace, HostAlias{Service: APIServerService, Address: r.HostAPI.Address, Domain: r.HostAPI.Domain})
	eachContainer(spec, addHostAPIVariables)
	for _, volume := range spec.Volumes {
		trustProxy(volume.Projected)
	}
	if ptr.Deref(spec.AutomountServiceAccountToken, true) {
		mountAccount(spec)
	}
	eachFieldRef(spec, func(ref *corev1.ObjectFieldSelector) {
		switch ref.FieldPath {
		case namespacePath:
			ref.FieldPath = annotationPath(marks.HostNamespaceAnnotation)
		case "spec.serviceAccountName":
			ref.FieldPath = annotationPath(marks.HostAccountAnnotation)
		}
	})
}

// addHostAPIVariables hides those that the remote's kubelet sets. As with a kubelet's, the container's own win, and may refer to them.
func addHostAPIVariables(c *corev1.Container) {
	port := strconv.Itoa(HostAPIPort)
	url, link := "tcp://"+net.JoinHostPort(apiHost, port), "KUBERNETES_PORT_"+port+"_TCP"
	prependEnv(c, []corev1.EnvVar{
		{Name: "KUBERNETES_SERVICE_HOST", Value: apiHost},
		{Name: "KUBERNETES_SERVICE_PORT", Value: port},
		{Name: "KUBERNETES_SERVICE_PORT_HTTPS", Value: port},
		{Name: "KUBERNETES_PORT", Value: url},
		{Name: link, Value: url},
		{Name: link + "_PROTO", Value: "tcp"},
		{Name: link + "_PORT", Value: port},
		{Name: link + "_ADDR", Value: apiHost},
	})
}

// mountAccount does what the host's admission does. The remote's then leaves these containers alone, whatever its account says.
func mountAccount(spec *corev1.PodSpec) {
	isMounted := false
	eachContainer(spec, func(c *corev1.Container) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == accountPath }) {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: hostAPIVolume, MountPath: accountPath, ReadOnly: true})
			isMounted = true
		}
	})
	if !isMounted {
		return
	}
	files := []corev1.DownwardAPIVolumeFile{
		annotationFile(corev1.ServiceAccountRootCAKey, marks.HostAPICAAnnotation),
		annotationFile(corev1.ServiceAccountNamespaceKey, marks.HostNamespaceAnnotation),
	}
	token := &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey, ExpirationSeconds: new(int64(tokenSeconds))}
	projected := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: token},
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: files}},
	}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: hostAPIVolume, VolumeSource: corev1.VolumeSource{Projected: projected}})
}

func annotationFile(path, annotation string) corev1.DownwardAPIVolumeFile {
	return corev1.DownwardAPIVolumeFile{Path: path, FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: annotationPath(annotation)}}
}

// trustProxy puts the proxy's CA in place of the cluster's, in a volume of the user's that has a token for the API server.
func trustProxy(volume *corev1.ProjectedVolumeSource) {
	isForAPI := func(p corev1.VolumeProjection) bool {
		return p.ServiceAccountToken != nil && p.ServiceAccountToken.Audience == ""
	}
	if volume == nil || !slices.ContainsFunc(volume.Sources, isForAPI) {
		return
	}
	for i, source := range volume.Sources {
		if source.ConfigMap == nil || source.ConfigMap.Name != rootCA {
			continue
		}
		items := source.ConfigMap.Items
		if len(items) == 0 {
			items = []corev1.KeyToPath{{Path: corev1.ServiceAccountRootCAKey}}
		}
		ca := &corev1.DownwardAPIProjection{}
		for _, item := range items {
			file := annotationFile(item.Path, marks.HostAPICAAnnotation)
			file.Mode = item.Mode
			ca.Items = append(ca.Items, file)
		}
		volume.Sources[i] = corev1.VolumeProjection{DownwardAPI: ca}
	}
}

// isLedToHostAPI tells of a remote pod, which keeps what it was made with, whatever the config lists by now.
func isLedToHostAPI(remote *corev1.Pod) bool {
	return remote.Annotations[marks.HostAccountAnnotation] != ""
}

// keepHostAPIMount is for an ephemeral container. Admission mounts no token in one, so it has that only if it names the volume.
func keepHostAPIMount(host, remote *corev1.Pod, added *corev1.Container) {
	at := slices.IndexFunc(host.Spec.Volumes, injection{volumePrefix: tokenVolumePrefix}.made)
	isAdmissions := at >= 0 && ptr.Deref(host.Spec.AutomountServiceAccountToken, true)
	for i, mount := range added.VolumeMounts {
		if isAdmissions && mount.Name == host.Spec.Volumes[at].Name && isLedToHostAPI(remote) {
			added.VolumeMounts[i].Name = hostAPIVolume
		}
	}
}
