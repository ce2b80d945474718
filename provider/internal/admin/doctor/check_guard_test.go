package doctor

import "testing"

func TestTheNodeMustLeaveTheGuardAgainstMassEvictionOn(t *testing.T) {
	expect(t, "warn: the node lacks the label node.kubernetes.io/exclude-disruption", judgeEvictionGuard(labelled(nil))...)
	expect(t, "", judgeEvictionGuard(labelled(map[string]string{"node.kubernetes.io/exclude-disruption": "true"}))...)
}
