package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const encodingAdvice = "percent-encode its user name and password, and any other @"

// Connection is loader.ClientConfig, but puts no credential in its error, or in those of later requests.
// context is the one that the loader was given in place of the current one, if any.
func Connection(loader clientcmd.ClientConfig, context string) (*rest.Config, error) {
	raw, err := loader.RawConfig()
	if err != nil {
		// The parser's own words can quote the file.
		return nil, errors.New("it cannot be read as a kubeconfig")
	}
	if err := CheckSecretFields(&raw, context); err != nil {
		return nil, err
	}
	c, err := loader.ClientConfig()
	if err != nil {
		return nil, err
	}
	return c, takePasswordFromURL(c)
}

// CheckSecretFields finds the mistakes for which client-go would quote a value that may be a credential.
// An empty context is the current one.
func CheckSecretFields(raw *clientcmdapi.Config, context string) error {
	chosen := cmp.Or(raw.Contexts[cmp.Or(context, raw.CurrentContext)], &clientcmdapi.Context{})
	if c := raw.Clusters[chosen.Cluster]; c != nil && c.ProxyURL != "" && !isProxyURL(c.ProxyURL) {
		return fmt.Errorf("the proxy-url of cluster %q is not an http, https or socks5 URL; %s", chosen.Cluster, encodingAdvice)
	}
	user := cmp.Or(raw.AuthInfos[chosen.AuthInfo], &clientcmdapi.AuthInfo{})
	errs := []error{checkFile("client-certificate", user.ClientCertificate), checkFile("client-key", user.ClientKey)}
	if user.Token == "" {
		errs = append(errs, checkFile("tokenFile", user.TokenFile))
	}
	return cmp.Or(errs...)
}

// isProxyURL is false for a password with a slash in it, which may still parse, as a host and a port.
func isProxyURL(text string) bool {
	address, err := url.Parse(text)
	if err != nil {
		return false
	}
	address.User = nil
	return slices.Contains([]string{"http", "https", "socks5"}, address.Scheme) && !strings.Contains(address.String(), "@")
}

// checkFile leaves out the path, since a common slip is to put the key or the token itself there.
func checkFile(field, path string) error {
	if _, err := os.Stat(path); path != "" && err != nil {
		return fmt.Errorf("its %s must be the path of a file: %w", field, errors.Unwrap(err))
	}
	return nil
}

// takePasswordFromURL has it sent as before, in place of any token. The error of every request quotes the server's URL.
func takePasswordFromURL(c *rest.Config) error {
	server, _, err := rest.DefaultServerUrlFor(c)
	if err == nil && server.User != nil {
		c.Username = server.User.Username()
		c.Password, _ = server.User.Password()
		c.BearerToken, c.BearerTokenFile = "", ""
		server.User = nil
		c.Host = server.String()
	}
	if err != nil || strings.Contains(c.Host, "@") {
		return errors.New("its server is not a URL such as https://10.0.0.1:6443; " + encodingAdvice)
	}
	return nil
}
