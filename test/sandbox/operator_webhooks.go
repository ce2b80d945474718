package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"
)

// webhookCertDir holds an operator's serving certificate, below the directory of its launch. That directory is also
// its TMPDIR, so this is where controller-runtime looks by default.
const webhookCertDir = "k8s-webhook-server/serving-certs"

// probeLabel picks the ConfigMaps that a probe's webhook is called for.
const probeLabel = "sandbox.local/webhook-probe"

// webhooks describes the admission webhooks that an operator serves on its launch's webhookPort.
// They are called only in the namespaces that were given to needOperatorWithWebhooks, and for cluster-scoped objects.
type webhooks struct {
	// manifest is the file in the operator's module that holds its webhook configurations.
	manifest string
	// podLabel is the label to which the operator's releases limit its webhooks for pods.
	podLabel string
}

// webhookConfiguration is a mutating or a validating configuration. The webhooks of the first have all fields of the second.
type webhookConfiguration = admissionv1.MutatingWebhookConfiguration

// needOperatorWithWebhooks is needOperator, and returns once the operator's webhooks are called in the namespaces.
func (c *Cluster) needOperatorWithWebhooks(t T, o operator, namespaces ...string) {
	t.Helper()
	c.needOperator(t, o)
	configurations, err := c.webhookConfigurations(o)
	check(t, err)
	label := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, o.namespaceLabel())
	for _, namespace := range namespaces {
		_, err := c.Client.CoreV1().Namespaces().Patch(t.Context(), namespace, types.MergePatchType, label, metav1.PatchOptions{})
		check(t, err)
		for _, configuration := range configurations {
			Eventually(t, func() error { return c.callsWebhooks(t.Context(), namespace, configuration.Name) })
		}
	}
}

func (o operator) namespaceLabel() string { return "webhooks.sandbox.local/" + o.tool.Name }

func (c *Cluster) writeWebhookCertificate(l launch) error {
	dir := filepath.Join(l.dir, webhookCertDir)
	pair, err := c.CA.Server(c.sandbox.Address())
	return errors.Join(err, os.MkdirAll(dir, 0o700), pair.Write(filepath.Join(dir, "tls")))
}

// registerWebhooks applies the operator's configurations, with its address in place of the Service that they name.
func (c *Cluster) registerWebhooks(o operator, l launch) error {
	configurations, err := c.webhookConfigurations(o)
	if err != nil {
		return err
	}
	for _, configuration := range configurations {
		configuration.Webhooks = append(configuration.Webhooks, probeWebhook(configuration.Name))
		for i := range configuration.Webhooks {
			hook := &configuration.Webhooks[i]
			url := "https://" + hostPort(c.sandbox.Address(), l.webhookPort) + *hook.ClientConfig.Service.Path
			hook.ClientConfig = admissionv1.WebhookClientConfig{URL: &url, CABundle: c.CA.Cert}
			hook.NamespaceSelector, hook.TimeoutSeconds = hasLabel(o.namespaceLabel()), new(int32(30))
			if slices.Contains(hook.Rules[0].Resources, "pods") {
				hook.ObjectSelector = hasLabel(o.webhooks.podLabel)
			}
		}
		manifest, err := sigsyaml.Marshal(configuration)
		if err != nil {
			return err
		}
		if _, err := c.TryApply(c.alive, "", string(manifest)); err != nil {
			return err
		}
	}
	return nil
}

// webhookConfigurations reads the operator's configurations, and renames them, since all operators use the same two names.
func (c *Cluster) webhookConfigurations(o operator) ([]webhookConfiguration, error) {
	source, err := c.sandbox.sources.do(o.tool.Name, func() (string, error) { return c.sandbox.store.Source(o.tool) })
	if err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(source, o.webhooks.manifest))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var all []webhookConfiguration
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var next webhookConfiguration
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file.Name(), err)
		}
		if len(next.Webhooks) > 0 {
			next.Name = o.tool.Name + "-" + next.Name
			all = append(all, next)
		}
	}
}

func hasLabel(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}
}

// probeWebhook leads to a path that the operator does not serve. An API server reads configurations and namespaces
// from caches, and the operator's 404 shows that both have arrived there, and that it is reached.
func probeWebhook(configuration string) admissionv1.MutatingWebhook {
	return admissionv1.MutatingWebhook{
		Name:                    "probe.sandbox.local",
		ClientConfig:            admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Path: new("/probe")}},
		ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{probeLabel: configuration}},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
	}
}

func (c *Cluster) callsWebhooks(ctx context.Context, namespace, configuration string) error {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{probeLabel: configuration}}}
	_, err := c.Client.CoreV1().ConfigMaps(namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return fmt.Errorf("cluster %q does not call %s in namespace %q", c.Name, configuration, namespace)
	case strings.Contains(err.Error(), "could not find the requested resource"):
		return nil
	}
	return err
}
