package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// checkHostAPI leaves farnode's own rights to the check of the host's, and the relays to that of the network.
func checkHostAPI(ctx context.Context, d *Doctor) []Finding {
	if len(d.Config.Network.HostAPI) == 0 {
		return nil
	}
	key := marks.HostAPISecret(d.Owner.Node)
	fix := "make it: " + d.installer().again("")
	if d.Installed == nil {
		fix = fmt.Sprintf("kubectl -n %s create secret generic %s", d.OwnNamespace(), key)
	}
	findings := d.checkOwnSecret(ctx, key, "the proxy to the host's API has no place for its key", fix)
	for _, account := range d.Config.Network.HostAPI {
		_, err := d.Host.Core.CoreV1().ServiceAccounts(account.Namespace).Get(ctx, account.ServiceAccount, metav1.GetOptions{})
		findings = append(findings, judgeAccountExists(account, err)...)
	}
	roles, err := readHostRoles(ctx, d.Host)
	if err != nil {
		return append(findings, notChecked(fmt.Errorf("what the listed accounts may do: %w", err)))
	}
	for _, account := range d.Config.Network.HostAPI {
		findings = append(findings, judgeAccount(account, roles.grantsTo(account), dangerousRights(d.Known)))
	}
	return findings
}

// checkOwnSecret fails if farnode's own namespace lacks a Secret. It reads none of its data.
func (d *Doctor) checkOwnSecret(ctx context.Context, name, consequence, fix string) []Finding {
	secrets := d.Host.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	_, err := secrets.Namespace(d.OwnNamespace()).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return []Finding{fail(fmt.Sprintf("the Secret %s/%s is missing, so %s", d.OwnNamespace(), name, consequence), fix)}
	case err != nil:
		return cannotLook(err)
	}
	return nil
}

// judgeAccountExists takes the host's answer to a request for the account.
func judgeAccountExists(account config.HostAccount, err error) []Finding {
	switch {
	case apierrors.IsNotFound(err):
		return []Finding{warn(fmt.Sprintf("the host has no service account %s", account),
			"create it, or correct network.hostAPI: kubectl -n "+account.Namespace+" get serviceaccounts")}
	case err != nil:
		return cannotLook(err)
	}
	return nil
}

func judgeAccount(account config.HostAccount, grants []grant, dangers []danger) Finding {
	var may, bindings []string
	for _, danger := range dangers {
		var places []string
		for _, g := range grants {
			if danger.isIn(g) {
				places, bindings = append(places, g.place()), append(bindings, g.binding)
			}
		}
		if len(places) > 0 {
			may = append(may, danger.what+" in "+install.FirstFew(sortedOnce(places)))
		}
	}
	if len(may) == 0 {
		return ok("the remote's owner can act as %s while one of its pods runs there; its roles give no way to Secrets or pods", account)
	}
	return warn(fmt.Sprintf("%s may %s. So may the remote's owner, while one of its pods runs there", account, strings.Join(may, "; ")),
		"nothing, if you trust the owner that far; otherwise list an account with fewer rights, or narrow "+install.FirstFew(sortedOnce(bindings)))
}

func sortedOnce(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
