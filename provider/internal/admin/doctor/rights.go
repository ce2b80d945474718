package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func (d *Doctor) checkHostRights(ctx context.Context) {
	wanted := rbac.Host(&d.Config, d.Definitions)
	if d.Installed == nil {
		d.review(ctx, "host", rbac.Self(d.Host.Core), wanted, func() rbacv1.Subject { return whoAmI(ctx, d.Host.Core) })
		return
	}
	account := types.NamespacedName{Namespace: d.Namespace, Name: d.Installed.Deployment.Spec.Template.Spec.ServiceAccountName}
	d.review(ctx, "host", rbac.Account(d.Host.Core, account), wanted, func() rbacv1.Subject { return install.Subject(account) })
}

// checkRemoteRights asks for no right to a kind that the remote does not have.
func (d *Doctor) checkRemoteRights(ctx context.Context, used []*kinds.Definition) {
	if d.remote == nil {
		d.check("remote rights").skip("the remote cannot be asked with farnode's credentials")
		return
	}
	d.review(ctx, "remote", rbac.Self(d.remote.Core), rbac.Remote(&d.Config, used), func() rbacv1.Subject { return whoAmI(ctx, d.remote.Core) })
}

func (d *Doctor) review(ctx context.Context, side string, ask rbac.Asker, wanted []rbac.Right, who func() rbacv1.Subject) {
	c := d.check(side + " rights")
	_, missing, err := ask.Split(ctx, wanted)
	if err != nil {
		c.cannot(err)
		return
	}
	if len(missing) == 0 {
		c.ok("farnode has all that its settings need")
		return
	}
	f := Finding{Check: c.name, Result: Warn, Fix: "apply this on the " + side}
	var lacks []string
	for _, r := range missing {
		if !r.Optional || r.Plugin != "" {
			f.Result = Fail
		}
		if !slices.Contains(lacks, r.String()) {
			lacks = append(lacks, r.String())
		}
	}
	f.Detail = "farnode may not " + crds.Few(lacks)
	// The name follows the rules, so that applying this takes nothing from an earlier fix.
	meta := metav1.ObjectMeta{Name: install.Name(d.Owner.Node) + "-" + marks.Digest(6, fmt.Sprint(missing)), Labels: install.Labels(d.Owner.Node)}
	if side == "remote" {
		// So that leave can tell it from another host's.
		meta.Annotations = map[string]string{marks.HostClusterAnnotation: string(d.Owner.Host)}
	}
	var text strings.Builder
	_ = install.Print(&text, install.Grant(meta, who(), missing)...) // a Builder does not fail
	f.YAML = text.String()
	d.Report(f)
}

func whoAmI(ctx context.Context, client kubernetes.Interface) rbacv1.Subject {
	subject := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: "FARNODE-USER"}
	if review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		subject.Name = review.Status.UserInfo.Username
	}
	if namespace, name, err := serviceaccount.SplitUsername(subject.Name); err == nil {
		return install.Subject(types.NamespacedName{Namespace: namespace, Name: name})
	}
	return subject
}
