package sandbox

import (
	"cmp"
	"crypto/tls"
	"os"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A User is an identity on one cluster, with the means to act as it.
type User struct {
	// Name is what RBAC and the audit log call the user.
	Name string
	// Token is set for a service account, and Certificate for any other user.
	Token       string
	Certificate tls.Certificate

	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
}

// User issues a client certificate for any name and groups. It grants nothing.
func (c *Cluster) User(t T, name string, groups ...string) *User {
	t.Helper()
	user, err := c.certificateUser(filepath.Join(c.sandbox.tempDir(t), "kubeconfig"), name, groups...)
	check(t, err)
	return user
}

func (c *Cluster) certificateUser(kubeconfig, name string, groups ...string) (*User, error) {
	pair, err := c.CA.Client(name, groups...)
	if err != nil {
		return nil, err
	}
	user := &User{Name: name, Kubeconfig: kubeconfig}
	user.Certificate, err = pair.TLS()
	if err != nil {
		return nil, err
	}
	return user, c.equip(user, "", &clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
}

// equip writes the user's kubeconfig and makes its clients. An empty server means the cluster's own.
func (c *Cluster) equip(user *User, server string, credentials *clientcmdapi.AuthInfo) error {
	file := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.Name: {Server: cmp.Or(server, c.Server), CertificateAuthorityData: c.CA.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.Name: credentials},
		Contexts:       map[string]*clientcmdapi.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	}
	// A process that reuses a cluster must not rewrite a file that others are reading.
	if _, err := os.Stat(user.Kubeconfig); err != nil {
		if err := clientcmd.WriteToFile(file, user.Kubeconfig); err != nil {
			return err
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(file, nil).ClientConfig()
	if err != nil {
		return err
	}
	config.QPS, config.Proxy, config.WarningHandler = -1, noProxy, rest.NoWarnings{}
	user.Config = config
	user.Client, err = kubernetes.NewForConfig(config)
	return err
}
