package references

import (
	"bytes"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// content is what farnode takes from a Secret or ConfigMap: none of its labels or annotations,
// since one annotation can hold every key.
type content struct {
	source     marks.Source
	version    string
	neverLeave bool
	// isOfAnAccount says that the host's control plane keeps the Secret for a service account.
	isOfAnAccount bool
	secretType    corev1.SecretType
	text          map[string]string
	binary        map[string][]byte
}

// accountAnnotations mark the pull secret that OpenShift makes for each service account, from 4.16 on and before.
// Its password is a token that the host's API server accepts.
var accountAnnotations = []string{
	"openshift.io/internal-registry-auth-token.service-account", "openshift.io/token-secret.name", corev1.ServiceAccountNameKey,
}

func (c *content) isPullSecret() bool {
	return c.secretType == corev1.SecretTypeDockercfg || c.secretType == corev1.SecretTypeDockerConfigJson
}

func (c *content) isAccountsPullSecret() bool { return c.isPullSecret() && c.isOfAnAccount }

func contentOf(source metav1.Object) *content {
	marked := func(entries map[string]string) bool {
		value, set := entries[marks.NeverLeave]
		return set && !strings.EqualFold(value, "false")
	}
	return &content{
		source:     marks.SourceOf(source),
		version:    source.GetResourceVersion(),
		neverLeave: marked(source.GetLabels()) || marked(source.GetAnnotations()),
		isOfAnAccount: slices.ContainsFunc(accountAnnotations, func(key string) bool {
			return source.GetAnnotations()[key] != ""
		}),
	}
}

// revision names one version of one source. A copy carries it in marks.SentAnnotation.
func (c *content) revision() string { return string(c.source.UID) + "/" + c.version }

// selectFor returns what may travel, or nil if there must be no copy, and why a workload with
// that need cannot start. c is nil if the source does not exist.
func (c *content) selectFor(need translate.Need) (*content, error) {
	isOnlyForPulls := !need.Required && slices.Equal(need.Keys, translate.PullKeys)
	switch {
	case c == nil && need.Required:
		return nil, fault.Wait(fault.MissingReference, "%s %q not found on the host", need.Kind, need.Name)
	case c == nil:
		return nil, nil
	case c.neverLeave:
		return nil, fault.Refuse("%s %q is marked %s, so it cannot leave the host", need.Kind, need.Name, marks.NeverLeave)
	case c.isAccountsPullSecret() && isOnlyForPulls:
		// Every pod on OpenShift has one, for a registry inside the host.
		return nil, nil
	case c.isAccountsPullSecret(), c.secretType == corev1.SecretTypeServiceAccountToken:
		return nil, tokenRefusal(need.Reference)
	}
	selected := *c
	if len(need.Keys) > 0 {
		selected.text, selected.binary = only(c.text, need.Keys), only(c.binary, need.Keys)
		// A type such as TLS demands keys that may not be among these. A kubelet ignores a pull secret that has lost its type.
		if mayPull := c.isPullSecret() && sets.New(need.Keys...).HasAll(translate.PullKeys...); !mayPull {
			selected.secretType = corev1.SecretTypeOpaque
		}
	}
	for _, key := range need.RequiredKeys {
		_, isText := c.text[key]
		_, isBinary := c.binary[key]
		if !isText && !isBinary {
			return &selected, fault.Wait(fault.MissingReference, "%s %q on the host has no key %q", need.Kind, need.Name, key)
		}
	}
	return &selected, nil
}

func only[V any](entries map[string]V, keys []string) map[string]V {
	kept := maps.Clone(entries)
	maps.DeleteFunc(kept, func(key string, _ V) bool { return !slices.Contains(keys, key) })
	return kept
}

// hideValues keeps a remote that quotes a Secret in its refusal from getting it into an event.
func (c *content) hideValues(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	hidden := &apierrors.StatusError{ErrStatus: status.ErrStatus}
	for _, value := range c.binary {
		// Shorter ones would match ordinary words.
		if trimmed := string(bytes.TrimSpace(value)); len(trimmed) >= 4 {
			hide := strings.NewReplacer(trimmed, "[hidden]", base64.StdEncoding.EncodeToString(value), "[hidden]")
			hidden.ErrStatus.Message = hide.Replace(hidden.ErrStatus.Message)
		}
	}
	return hidden
}
