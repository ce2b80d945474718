package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox/internal/pki"
)

// KubeletClientUser is who the API server is to a kubelet. It holds only system:kubelet-api-admin.
const KubeletClientUser = "kube-apiserver-kubelet-client"

// idleControllers serve storage, autoscaling and clouds, none of which a sandbox has.
var idleControllers = []string{
	"horizontal-pod-autoscaler-controller", "persistentvolume-attach-detach-controller",
	"persistentvolume-expander-controller", "volumeattributesclass-protection-controller",
	"endpointslice-mirroring-controller", "ttl-controller", "service-cidr-controller",
	"legacy-serviceaccount-token-cleaner-controller", "validatingadmissionpolicy-status-controller",
}

func (c *Cluster) startControlPlane() error {
	if err := c.writeCredentials(); err != nil {
		return err
	}
	etcd, peer := "http://"+hostPort("127.0.0.1", FreePort()), "http://"+hostPort("127.0.0.1", FreePort())
	err := c.daemon("etcd", c.sandbox.kubernetes.Etcd, "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	if err := c.startAPIServer(etcd); err != nil {
		return err
	}
	common := func(name string, args ...string) error {
		return c.daemon(name, c.program(name), append(args, "--kubeconfig="+c.path(name+".kubeconfig"),
			"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000")...)
	}
	idle := idleControllers
	if !c.AtLeast(32) {
		// The controller manager refuses a name that it does not know.
		idle = slices.DeleteFunc(slices.Clone(idle), func(name string) bool { return name == "volumeattributesclass-protection-controller" })
	}
	return errors.Join(
		common("kube-scheduler"),
		common("kube-controller-manager", "--controllers=*,-"+strings.Join(idle, ",-"),
			"--root-ca-file="+c.path("ca.crt"), "--service-account-private-key-file="+c.path("accounts.key"),
			"--cluster-signing-cert-file="+c.path("ca.crt"), "--cluster-signing-key-file="+c.path("ca.key"),
			"--flex-volume-plugin-dir="+c.path("flex")),
		c.authorizeKubeletClient())
}

func (c *Cluster) writeCredentials() error {
	serving, servingErr := c.CA.Server(c.Address, c.apiServiceAddress(), "kubernetes.default.svc")
	kubeletClient, clientErr := c.CA.Client(KubeletClientUser)
	accounts, accountsErr := pki.NewCA("service-accounts")
	_, schedulerErr := c.certificateUser(c.path("kube-scheduler.kubeconfig"), "system:kube-scheduler")
	// One identity for all controllers saves a token and a connection for each.
	_, managerErr := c.certificateUser(c.path("kube-controller-manager.kubeconfig"), "system:kube-controller-manager", "system:masters")
	return errors.Join(servingErr, clientErr, accountsErr, schedulerErr, managerErr,
		c.CA.Write(c.path("ca")), serving.Write(c.path("apiserver")),
		kubeletClient.Write(c.path("kubelet-client")), accounts.Write(c.path("accounts")),
		c.writeFiles(map[string]string{"audit-policy.yaml": auditPolicy}))
}

func (c *Cluster) startAPIServer(etcd string) error {
	server, err := url.Parse(c.Server)
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + c.Address, "--advertise-address=" + c.Address, "--secure-port=" + server.Port(),
		"--tls-cert-file=" + c.path("apiserver.crt"), "--tls-private-key-file=" + c.path("apiserver.key"),
		"--client-ca-file=" + c.path("ca.crt"),
		"--service-account-key-file=" + c.path("accounts.crt"), "--service-account-signing-key-file=" + c.path("accounts.key"),
		"--service-account-issuer=https://" + c.Name + ".sandbox.local",
		"--service-cluster-ip-range=" + c.serviceCIDR(), "--allow-privileged", "--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
		"--kubelet-client-certificate=" + c.path("kubelet-client.crt"), "--kubelet-client-key=" + c.path("kubelet-client.key"),
		"--kubelet-certificate-authority=" + c.path("ca.crt"),
		// As kubeadm, and so kind, has it.
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
		"--audit-policy-file=" + c.path("audit-policy.yaml"), "--audit-log-path=" + c.path(auditFile),
		// In megabytes: the log is read by offset, so it must never rotate.
		"--audit-log-maxsize=1000000",
	}
	if c.machine == nil {
		// A loopback address is not a valid endpoint of the kubernetes Service.
		args = append(args, "--endpoint-reconciler-type=none")
	}
	if err := c.daemon("kube-apiserver", c.program("kube-apiserver"), append(args, c.apiServerFlags...)...); err != nil {
		return err
	}
	return c.awaitAPIServer()
}

func (c *Cluster) awaitAPIServer() error {
	return c.await("the API server", func(ctx context.Context) error {
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func (c *Cluster) authorizeKubeletClient() error {
	_, err := c.Client.RbacV1().ClusterRoleBindings().Create(c.alive, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: KubeletClientUser},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:kubelet-api-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: KubeletClientUser}},
	}, metav1.CreateOptions{})
	return err
}

func (c *Cluster) awaitControllers() error {
	return c.await("the controller manager", func(ctx context.Context) error { return c.takesPods(ctx, metav1.NamespaceDefault) })
}

// takesPods checks for the two objects that the controller manager puts in a namespace and every pod needs.
func (c *Cluster) takesPods(ctx context.Context, namespace string) error {
	_, accountErr := c.Client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
	_, rootErr := c.Client.CoreV1().ConfigMaps(namespace).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
	if err := errors.Join(accountErr, rootErr); err != nil {
		return fmt.Errorf("namespace %q on cluster %q: %w", namespace, c.Name, err)
	}
	return nil
}
