package doctor

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func checkKeptLogs(_ context.Context, d *Doctor) []Finding {
	trouble := judgeKeeping(d.node)
	if d.Installed == nil {
		return trouble
	}
	space := d.Installed.LogSpace()
	if len(d.pods) > 0 {
		// A LimitRange gives a limit to the pods, and not to their template.
		space.Limit = cmp.Or(space.Limit, install.LogSpaceOf(&d.pods[0].Spec, "").Limit)
	}
	if finding := judgeLogSpace(space, d.Config.Logs.Keep.Total, d.installer()); finding.Result != OK || trouble == nil {
		return []Finding{finding}
	}
	return trouble
}

func judgeKeeping(node *corev1.Node) []Finding {
	condition := placement.NodeCondition(node, marks.LogsKept)
	if condition.Status != corev1.ConditionFalse {
		return nil
	}
	return []Finding{warn(condition.Message, "see that farnode's user may write there, and that the disk has room for logs.keep.total")}
}

func judgeLogSpace(space install.LogSpace, total resource.Quantity, by installer) Finding {
	addVolume := "put it on one: " + by.again(" --log-volume SIZE")
	if by.helmRelease != "" {
		addVolume += ", with the value logVolume"
	}
	switch {
	case !space.Writable && space.IsScratch:
		return warn("farnode's pods have no scratch space at "+space.Dir+", so no log outlives its copy",
			"give them an emptyDir there: "+by.again(""))
	case !space.Writable:
		return fail("logs.keep.dir, "+space.Dir+", is on no volume that farnode can write to, so no log outlives its copy", addVolume)
	case space.IsEphemeral() && space.Limit != nil && space.Limit.Cmp(total) <= 0:
		return warn(fmt.Sprintf("logs.keep.total is %s, and the kubelet evicts farnode's pod once it has stored %s", &total, space.Limit),
			"lower logs.keep.total, or raise the pod's limit on ephemeral-storage or the sizeLimit of its emptyDir")
	case space.IsEphemeral() && !space.IsScratch:
		return warn("logs.keep.dir, "+space.Dir+", is on no volume that outlives farnode's pod", addVolume)
	case space.IsEphemeral():
		return ok("up to %s are kept in the leader's scratch space", &total)
	default:
		return ok("up to %s are kept on the volume at %s", &total, space.Dir)
	}
}

func checkLogExport(ctx context.Context, d *Doctor) (findings []Finding) {
	export := d.Config.Logs.Export
	for _, name := range export.Secrets() {
		findings = append(findings, d.checkOwnSecret(ctx, name, "no log is exported", "create it, or correct its name under logs.export")...)
	}
	return append(findings, judgeLogExport(d.node, export.Endpoint != "")...)
}

// judgeLogExport goes by the node too, since a farnode outside the host may have another config than doctor was given.
func judgeLogExport(node *corev1.Node, configured bool) []Finding {
	condition := placement.NodeCondition(node, marks.LogExportReady)
	switch {
	case !configured && condition.Status == "":
		return nil
	case node == nil || placement.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown:
		return []Finding{fail("no farnode serves the node, so no log is exported", "mend the other failures")}
	case condition.Status == corev1.ConditionTrue:
		return []Finding{ok("%s", condition.Message)}
	case condition.Status == "":
		return []Finding{fail("the config exports logs, and the farnode that serves the node does not",
			"wait for the new pods, or upgrade farnode's image if it is too old for that")}
	default:
		return []Finding{fail(condition.Message, "mend that; the lines follow, for as long as the remote has them")}
	}
}
