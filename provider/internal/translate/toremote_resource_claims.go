package translate

import "github.com/farnode/farnode/provider/internal/kinds"

// claimRefusals are for the fields from which the remote's operator makes claims. Those have no host claim, and so no twin.
func (r Rules) claimRefusals(d *kinds.Definition) (refusals []kinds.Refusal) {
	var because string
	switch {
	case !r.Config.Volumes.Provision:
		because = "the operator would make disks on the remote; see volumes.provision in farnode's config"
	case r.hasSeveralTenants():
		because = "the operator would mount any claim that has the generated name, even another tenant's; " + oneTenantAdvice
	default:
		return nil
	}
	for _, condition := range d.OperatorClaims {
		refusals = append(refusals, kinds.Refusal{Condition: condition, Because: because})
	}
	return refusals
}
