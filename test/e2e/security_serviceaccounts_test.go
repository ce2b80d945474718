package e2e

import (
	"fmt"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// awaitRefusal waits until farnode has failed a pod in these words, and checks that it never had a copy.
func (r *rig) awaitRefusal(name, words string) {
	r.Helper()
	status := r.awaitPhase(name, corev1.PodFailed).Status
	if status.Reason != "Refused" || !strings.Contains(status.Message, words) {
		r.Errorf("pod %s failed with %s: %s; want Refused: %s", name, status.Reason, status.Message, words)
	}
	if _, err := r.remotePod(name); err == nil {
		r.Errorf("pod %s has a copy", name)
	}
}

// underNewAccount makes a service account on the host, and has a pod run as it.
func (r *rig) underNewAccount(name string) func(*corev1.Pod) {
	r.Helper()
	r.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: ` + name + `}}`)
	return func(p *corev1.Pod) { p.Spec.ServiceAccountName = name }
}

// A pod as it leaves the webhooks of EKS (IRSA and Pod Identity) and of Azure Workload Identity.
const podWithCloudIdentities = `
apiVersion: v1
kind: Pod
metadata: {name: cloudy}
spec:
  nodeSelector: {farnode.dev/cluster: $NODE}
  schedulerName: nobody
  automountServiceAccountToken: false
  containers:
  - name: main
    image: $BUSYBOX
    env:
    - {name: BUCKET, value: mine}
    - {name: AWS_STS_REGIONAL_ENDPOINTS, value: regional}
    - {name: AWS_DEFAULT_REGION, value: us-west-2}
    - {name: AWS_REGION, value: us-west-2}
    - {name: AWS_ROLE_ARN, value: "arn:aws:iam::111122223333:role/host"}
    - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /irsa/token}
    - {name: AWS_CONTAINER_CREDENTIALS_FULL_URI, value: "http://agent.invalid/v1/credentials"}
    - {name: AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE, value: /pod-identity/token}
    - {name: AZURE_CLIENT_ID, value: host}
    - {name: AZURE_TENANT_ID, value: host}
    - {name: AZURE_FEDERATED_TOKEN_FILE, value: /azure/token}
    - {name: AZURE_AUTHORITY_HOST, value: "https://login.invalid/"}
    volumeMounts:
    - {name: scratch, mountPath: /scratch}
    - {name: aws-iam-token, mountPath: /irsa}
    - {name: eks-pod-identity-token, mountPath: /pod-identity}
    - {name: azure-identity-token, mountPath: /azure}
  volumes:
  - {name: scratch, emptyDir: {}}
  - {name: aws-iam-token, projected: {sources: [{serviceAccountToken: {audience: sts.amazonaws.com, path: token}}]}}
  - {name: eks-pod-identity-token, projected: {sources: [{serviceAccountToken: {audience: pods.eks.amazonaws.com, path: token}}]}}
  - {name: azure-identity-token, projected: {sources: [{serviceAccountToken: {audience: "api://AzureADTokenExchange", path: token}}]}}`

func TestAWorkloadRunsOnlyAsTheAccountThatIsMappedForIt(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		options.Config += fmt.Sprintf(`mappings:
  defaultServiceAccount: guest
  serviceAccounts:
  - {namespace: %[1]s, name: train-big, remote: big}
  - {namespace: %[1]s, name: "train-*", remote: trainer}
  - {namespace: "%[2]s*", name: "f*"}
  - {name: boss, remote: farnode}`, r.namespace, r.namespace[:len(r.namespace)-1])
	}})
	for _, name := range []string{"guest", "big", "trainer", "fetcher"} {
		r.remote.Apply(t, r.remoteNamespace, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: `+name+`}}`)
	}

	r.run("the first entry that matches, or else the default", func(r *rig) {
		for host, remote := range map[string]string{
			"train-big": "big", "train-small": "trainer", "fetcher": "fetcher", "trainer": "guest", "default": "guest",
		} {
			r.create(host, "true", unschedulable, r.underNewAccount(host))
			r.equal("the account for "+host, r.awaitCopy(host).Spec.ServiceAccountName, remote)
		}
		r.awaitEvent("trainer", "Translated", `so the workload runs as "guest"`)
	})
	r.run("no entry of another tenant", func(r *rig) {
		other := r.asNewTenant()
		other.create("other", "true", unschedulable, other.underNewAccount("train-big"))
		r.equal("the pod's account", other.awaitCopy("other").Spec.ServiceAccountName, "guest")

		job := routingKind{other, sandbox.TFJob}
		other.apply(strings.Replace(job.trainingJob("other", ""), "containers:", "serviceAccount: trainer, containers:", 1))
		r.equal("the job's account",
			job.field(job.awaitForwarded("other"), "spec.tfReplicaSpecs.Worker.template.spec.serviceAccount"), `"guest"`)
	})
	r.run("never farnode's own, whatever the config says", func(r *rig) {
		job := routingKind{r, sandbox.TFJob}
		for _, name := range []string{"farnode", "boss"} {
			r.create(name, "true", r.underNewAccount(name))
			r.awaitRefusal(name, "farnode's own account")
			r.apply(strings.Replace(job.trainingJob(name, ""), "containers:", "serviceAccountName: "+name+", containers:", 1))
			job.awaitStatus(name, `farnode's own account.*"type":"Failed"`)
			job.checkUnsent(name)
		}
	})
	r.run("with the remote's token", func(r *rig) {
		box.NeedNodes(r)
		r.create("token", "cat /var/run/secrets/kubernetes.io/serviceaccount/token", r.underNewAccount("train-token"))
		r.awaitPhase("token", corev1.PodSucceeded)
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: r.kubectl("logs", "token")}}
		for c, want := range map[*sandbox.Cluster]string{r.remote: "system:serviceaccount:" + r.remoteNamespace + ":trainer", r.host: ""} {
			answer, err := c.Client.AuthenticationV1().TokenReviews().Create(r.Context(), review, metav1.CreateOptions{})
			r.must(err)
			r.equal("who it is on "+c.Name, answer.Status.User.Username, want)
		}
	})
	r.run("without the host's cloud identity", func(r *rig) {
		r.apply(podWithCloudIdentities)
		spec := r.awaitCopy("cloudy").Spec
		r.equal("env", spec.Containers[0].Env, []corev1.EnvVar{{Name: "BUCKET", Value: "mine"}})
		r.equal("mounts", spec.Containers[0].VolumeMounts, []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}})
		r.equal("volumes", len(spec.Volumes), 1)
	})
}
