package sandbox

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AsPod returns a service account that exists, with the token of a new pod of its name. That pod never runs, but has an address.
func (c *Cluster) AsPod(t T, namespace, account, address string) *User {
	t.Helper()
	pods := c.Client.CoreV1().Pods(namespace)
	var pod *corev1.Pod
	// Admission reads the account from a cache.
	Eventually(t, func() (err error) {
		pod, err = pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: account}, Spec: corev1.PodSpec{
			ServiceAccountName: account, SchedulerName: "nobody", Containers: []corev1.Container{{Name: "main", Image: "none"}},
		}}, metav1.CreateOptions{})
		return err
	})
	pod.ResourceVersion, pod.Status.PodIP = "", address
	_, err := pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	check(t, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(24 * 3600)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	request, err = c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), account, request, metav1.CreateOptions{})
	check(t, err)
	return c.tokenUser(t, "", "system:serviceaccount:"+namespace+":"+account, request.Status.Token)
}
