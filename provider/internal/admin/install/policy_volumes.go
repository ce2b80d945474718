package install

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// VolumePolicies returns what volumes.provision adds to Policies.
func (p Plan) VolumePolicies() []Object { return p.bound("volumes", p.volumesPolicy()) }

// volumesPolicy keeps each farnode of the namespace to the placeholder volumes of its node, and to claims that have no other.
// The right to create any volume would be a way to every node's disk, and the right to delete one a way to lose data.
func (p Plan) volumesPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	const (
		isVolume = "request.kind.kind == 'PersistentVolume'"
		isUpdate = "request.operation == 'UPDATE'"
		isStatus = "request.?subResource.orValue('') == 'status'"
		// ownPrefix and a claim's UID, which has 36 characters, are marks.VolumeName.
		ownPrefix  = "'" + marks.Manager + "-' + variables.node + '-'"
		volumeName = "oldObject.spec.?volumeName.orValue('')"
	)
	isOwnOrAbsent := func(object string) string {
		return fmt.Sprintf("(%[1]s == null || has(%[1]s.spec.csi) && %[1]s.spec.csi.driver == '%[2]s' && "+
			"%[1]s.spec.csi.volumeHandle.startsWith(variables.node + '/'))", object, marks.VolumeDriver)
	}
	only := func(when, holds, message string) admissionv1.Validation {
		return admissionv1.Validation{Expression: "!(" + when + ") || " + holds, Message: "farnode may " + message}
	}
	isClaim := "!(" + isVolume + ")"
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			writes("", []admissionv1.OperationType{admissionv1.Create, admissionv1.Update, admissionv1.Delete}, "persistentvolumes"),
			writes("", []admissionv1.OperationType{admissionv1.Update}, marks.VolumeClaimResource, marks.VolumeClaimResource+"/status"),
		}},
		MatchConditions: p.onlyFarnodes("farnode-volumes"),
		Variables:       []admissionv1.Variable{p.nodeVariable()},
		Validations: []admissionv1.Validation{
			only(isVolume, isOwnOrAbsent("object")+" && "+isOwnOrAbsent("oldObject"), "write only the placeholder volumes of its own node"),
			only(isVolume+" && request.operation == 'CREATE'",
				"object.metadata.name == "+ownPrefix+" + object.spec.?claimRef.?uid.orValue('none')",
				"create a volume only for the one claim that it is named after"),
			only(isVolume+" && "+isUpdate, sameExcept("spec", "key == 'capacity'"), "change only the capacity in the spec of a volume"),
			only(isClaim, sameExcept("metadata", "key in ['annotations', 'managedFields', 'resourceVersion']")+" && "+
				sameExcept("metadata.?annotations.orValue({})", "key == '"+marks.TwinAnnotation+"'"),
				"change only its own annotation in the metadata of a claim"),
			only(isClaim+" && !("+isStatus+")", volumeName+" == '' && "+sameExcept("spec", "key == 'volumeName'")+
				" && object.spec.?volumeName.orValue('') == "+ownPrefix+" + string(object.metadata.uid)",
				"only give its own volume to a claim that has none"),
			only(isStatus, volumeName+".startsWith("+ownPrefix+") && size("+volumeName+") == size("+ownPrefix+") + 36",
				"write the status only of a claim that has its own node's volume"),
		},
	}
}

// IsVolumesPolicy reports whether a policy is the volumes policy of this namespace's farnodes.
func (p Plan) IsVolumesPolicy(policy admissionv1.ValidatingAdmissionPolicy) bool {
	return slices.Equal(policy.Spec.MatchConditions, p.volumesPolicy().MatchConditions)
}
