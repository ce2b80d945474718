package join

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// CheckLogVolume refuses a plan whose logs would not be where, or as many as, the config says.
// needsStandby says that the user has asked for more than one replica.
func CheckLogVolume(p install.Plan, needsStandby bool) error {
	keep, size := p.Config.Logs.Keep, p.LogVolume.Size
	switch {
	case keep.Dir != "" && !p.LogVolume.IsSet() && !p.Pod.MayWrite(keep.Dir):
		return errors.New("logs.keep.dir is set, and farnode's pods would have no volume there; give --log-volume, or take the key out")
	case size != nil && size.Cmp(keep.Total) <= 0:
		return fmt.Errorf("--log-volume: %s must be above logs.keep.total, which is %s", size, &keep.Total)
	case needsStandby && p.LogVolume.TakesOnePod():
		return fmt.Errorf("--replicas: only one machine can mount the claim %s; for more replicas, give --log-volume pvc/NAME "+
			"with a claim that is ReadWriteMany", p.LogClaimName())
	}
	return nil
}

// prepareLogVolume learns from the host what the pods need for their volume. It refuses one that they would wait for in vain,
// since the old pod stops before that shows.
func (j *Join) prepareLogVolume(ctx context.Context) error {
	if !j.LogVolume.IsSet() {
		return CheckLogVolume(j.Plan, j.NeedsStandby)
	}
	claim, err := j.Host.Core.CoreV1().PersistentVolumeClaims(j.Namespace).Get(ctx, j.LogClaimName(), metav1.GetOptions{})
	switch {
	case err == nil:
		err = checkLogClaim(j.LogVolume, claim)
		j.LogVolume.ReadWriteMany = slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany)
	case apierrors.IsNotFound(err) && j.LogVolume.Size != nil:
		err = j.checkDefaultStorageClass(ctx)
	}
	if err == nil {
		j.LogVolume.HostPicksGroup, err = install.IsOpenShift(ctx, j.Host)
	}
	if err != nil {
		return fmt.Errorf("--log-volume, in namespace %q on the host: %w", j.Namespace, err)
	}
	return CheckLogVolume(j.Plan, j.NeedsStandby)
}

func checkLogClaim(wanted install.LogVolume, claim *corev1.PersistentVolumeClaim) error {
	isWritable := func(mode corev1.PersistentVolumeAccessMode) bool { return mode != corev1.ReadOnlyMany }
	isBlock := claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock
	switch {
	case claim.DeletionTimestamp != nil:
		return fmt.Errorf("the claim %s is being deleted; try again when it has gone", claim.Name)
	case wanted.Size != nil && claim.Annotations[marks.CreatedAnnotation] == "":
		return fmt.Errorf("the claim %s exists, and join did not make it; to use it, give pvc/%[1]s", claim.Name)
	case isBlock || !slices.ContainsFunc(claim.Spec.AccessModes, isWritable):
		return fmt.Errorf("the claim %s has no file system that farnode could write to", claim.Name)
	}
	return nil
}

func (j *Join) checkDefaultStorageClass(ctx context.Context) error {
	classes, err := j.Host.Core.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	isDefault := func(class storagev1.StorageClass) bool {
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
	}
	if !slices.ContainsFunc(classes.Items, isDefault) {
		return errors.New("no StorageClass is the default, so a new claim would get no disk; make one yourself, and give pvc/NAME")
	}
	return nil
}

// unusedLogClaim returns the claim that an earlier join made, if the pods no longer mount it.
func (j *Join) unusedLogClaim(ctx context.Context) (install.Object, error) {
	claim, err := install.JoinsLogClaim(ctx, j.Host, j.Namespace, j.Owner.Node)
	if claim.Exists() && j.LogVolume.IsSet() && j.LogClaimName() == claim.GetName() {
		return install.Object{}, nil
	}
	return claim, err
}

// pruneLogClaim need not wait: Kubernetes keeps the claim until the old pods have gone.
func (j *Join) pruneLogClaim(ctx context.Context) error {
	claim, err := j.unusedLogClaim(ctx)
	if err != nil || !claim.Exists() {
		return err
	}
	j.say("logs: deleting the claim %s that join made, with the logs on it", claim.GetName())
	return claim.Delete(ctx, j.Host.Dynamic)
}

func logNotes(p install.Plan) (notes []string) {
	logs := p.Config.Logs
	if p.LogVolume.IsSet() {
		notes = append(notes, fmt.Sprintf("logs: up to %s (logs.keep.total) are kept on the claim %s", &logs.Keep.Total, p.LogClaimName()))
	}
	if p.LogVolume.TakesOnePod() && p.Replicas > 1 {
		notes = append(notes, "logs: one replica runs, since only one machine can mount that claim")
	}
	if logs.Export.Endpoint != "" {
		notes = append(notes, "logs: every line is sent to "+logs.Export.Endpoint)
	}
	return notes
}
