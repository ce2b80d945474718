package rbac

import (
	storagev1 "k8s.io/api/storage/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Provision holds for the configs that give claims a twin.
var Provision = Condition{Set: []Key{"volumes.provision"}}

func hostVolumeRules() []Rule {
	return []Rule{
		rule("", marks.VolumeClaimResource, "get list watch patch", "Tie a claim that has no volume yet to the node"),
		rule("", marks.VolumeClaimResource+"/status", "patch", "Show its twin's capacity and trouble"),
		rule("", "persistentvolumes", "get list watch create patch delete", "Keep the placeholder volume that says where its data is"),
		rule(storagev1.GroupName, "storageclasses", "list watch", "Tell whether the host would make a disk for it"),
	}
}

func remoteVolumeRule() Rule {
	return rule("", marks.VolumeClaimResource, "get list watch create patch delete", "Keep the twins of claims. Only with `volumes.provision`")
}
