package doctor

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

func TestADeploymentFailsOnlyIfWaitingWillNotHelp(t *testing.T) {
	for want, replicas := range map[string]int32{
		"ok: 2 of 2 replicas are ready, with image a":     2,
		"warn: farnode's pods are starting*describe pods": 3,
		"FAIL: the Deployment is scaled to 0":             0,
	} {
		deployment := &appsv1.Deployment{
			Spec:   appsv1.DeploymentSpec{Replicas: &replicas},
			Status: appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2},
		}
		expect(t, want, judgeDeployment("east", "a", deployment, nil))
	}
}
