package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// jobSetOf has one replicated job for each pod spec.
func jobSetOf(t *testing.T, specs ...string) *unstructured.Unstructured {
	t.Helper()
	var jobs []string
	for i, spec := range specs {
		jobs = append(jobs, fmt.Sprintf("{name: j%d, template: {spec: {template: {spec: {%s}}}}}", i, spec))
	}
	return payloadWith(t, "{replicatedJobs: ["+strings.Join(jobs, ", ")+"]}")
}

func runningAs(account string) string {
	return "serviceAccountName: " + account + ", containers: [{name: main}]"
}

// operatorsPods returns one pod for each pod spec of a copy, as its operator would make it.
func operatorsPods(d *kinds.Definition, copied *unstructured.Unstructured) (pods []*corev1.Pod) {
	for _, pod := range d.Pods {
		for i, part := range podSpecs(pod, copied.Object) {
			pods = append(pods, &corev1.Pod{ObjectMeta: podMetadata(pod, copied.Object, i), Spec: *must(part.decode())})
		}
	}
	return pods
}

func jobViews(d *kinds.Definition, copied *unstructured.Unstructured) (views []apiView) {
	for _, pod := range operatorsPods(d, copied) {
		views = append(views, apiViews(pod.Annotations, &pod.Spec)...)
	}
	return views
}

func TestAJobsPodsOfAListedAccountFindTheHostsAPIOrItIsRefusedWithTheReason(t *testing.T) {
	const (
		listed, other = "{serviceAccountName: workflow, containers: [{name: main}]}", "{containers: [{name: main}]}"
		head          = "headGroupSpec: {template: {spec: " + listed + "}}"
		readsUID      = "containers: [{name: main, env: [{name: UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]}]"
	)
	for name, c := range map[string]struct {
		plugin  string
		job     *unstructured.Unstructured
		want    []apiView
		refusal string
	}{
		"only the listed template": {plugin: "jobset", job: jobSetOf(t, runningAs("other"), runningAs("workflow")), want: []apiView{{}, ledToHost}},
		"no token":                 {plugin: "jobset", job: jobSetOf(t, runningAs("workflow")+", automountServiceAccountToken: false"), want: []apiView{noFiles}},
		"a bare spec": {plugin: "dask", want: []apiView{{}, ledToHost, {}}, job: payloadWith(t,
			"{job: {spec: "+other+"}, cluster: {spec: {scheduler: {spec: "+listed+"}, worker: {spec: "+other+"}}}}")},
		"Ray's head":        {plugin: "raycluster", job: payloadWith(t, "{"+head+"}"), want: []apiView{ledToHost}},
		"Spark's executors": {plugin: "spark", job: payloadWith(t, "{executor: {serviceAccount: workflow}}"), want: []apiView{ledToHost}},

		"Ray's autoscaler": {plugin: "raycluster", job: payloadWith(t, "{enableInTreeAutoscaling: true, "+head+"}"), refusal: "need the remote's"},
		"Spark's driver":   {plugin: "spark", job: payloadWith(t, "{driver: {serviceAccount: workflow}}"), refusal: "need the remote's"},
		"MPI's launcher": {plugin: "mpi", refusal: "need the remote's",
			job: payloadWith(t, "{mpiReplicaSpecs: {Launcher: {template: {spec: "+listed+"}}}}")},
		"a TrainJob": {plugin: "trainjob", refusal: "no room for what would lead them there",
			job: payloadWith(t, "{podSpecOverrides: [{targetJobs: [{name: node}], serviceAccountName: workflow}]}")},
		"its own UID":      {plugin: "jobset", job: jobSetOf(t, "serviceAccountName: workflow, "+readsUID), refusal: "metadata.uid"},
		"another's UID":    {plugin: "jobset", job: jobSetOf(t, readsUID, runningAs("workflow")), want: []apiView{{}, ledToHost}},
		"a node's network": {plugin: "jobset", job: jobSetOf(t, runningAs("workflow")+", hostNetwork: true"), refusal: "no address of its own"},
	} {
		r, d := rulesListing("workflow"), builtinKind(c.plugin)
		r.Config.Allow.OperatorRoles, r.Config.Allow.HostNamespaces = true, true
		copied, err := r.Resource(d, c.job, c.job)
		if checkRefusal(t, name, err, c.refusal); err == nil {
			checkSame(t, name, jobViews(d, copied.Object), c.want)
			checkSame(t, name+": waits for the way, and holds the stand-in", copied.UsesHostAPI && HasHostAlias(copied.Object, r.HostAPI.standIn()), true)
		}
	}
}

func TestAJobOfUnlistedAccountsIsWhatItIsWithNoAccountListed(t *testing.T) {
	d, job := builtinKind("jobset"), jobSetOf(t, runningAs("other"))
	checkSame(t, "the copy", must(rulesListing("workflow").Resource(d, job, job)).Object, must(eastRules().Resource(d, job, job)).Object)
}

func TestAnOperatorsPodOfAListedAccountReadsTheHostsNamespace(t *testing.T) {
	const reads = "containers: [{name: main, env: [{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: PEER, value: j.$(NS).svc}]}]"
	d, job := builtinKind("jobset"), jobSetOf(t, reads)
	pod := operatorsPods(d, must(rulesListing("default").Resource(d, job, job)).Object)[0]
	env := envOf(pod.Annotations, pod.Spec.Containers[0])
	checkSame(t, "its namespace, and the name of its job's Service", []string{env["NS"], env["PEER"]}, []string{"team", "j.borrowed.svc"})
}

func TestTheWayToTheHostsAPIFollowsATemplateThatAnOverlayMoves(t *testing.T) {
	d, job, r := builtinKind("jobset"), jobSetOf(t, runningAs("workflow"), runningAs("other")), rulesListing("workflow")
	editJobs := func(edit func([]any)) {
		r.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
			edit(copied["spec"].(map[string]any)["replicatedJobs"].([]any))
			return copied, nil
		}
	}
	editJobs(slices.Reverse)
	checkSame(t, "moved", jobViews(d, must(r.Resource(d, job, job)).Object), []apiView{{}, ledToHost})

	editJobs(func(jobs []any) {
		unstructured.RemoveNestedField(jobs[0].(map[string]any), "template", "spec", "template", "metadata")
	})
	_, err := r.Resource(d, job, job)
	checkRefusal(t, "without its annotations", err, passingMark)
}

func TestAnEditLeadsToTheHostsAPIOnlyTheAccountsThatTheJobHadThereOrGains(t *testing.T) {
	const twoContainers = "serviceAccountName: workflow, containers: [{name: main}, {name: new}]"
	listed, unlisted, d := rulesListing("workflow"), eastRules(), builtinKind("jobset")
	for name, c := range map[string]struct {
		madeWith, today Rules
		was, is         string
		want            []apiView
	}{
		"a new container":        {listed, listed, runningAs("workflow"), twoContainers, []apiView{ledToHost, ledToHost}},
		"listed since":           {unlisted, listed, runningAs("workflow"), twoContainers, []apiView{{}, {}}},
		"no longer listed":       {listed, unlisted, runningAs("workflow"), runningAs("workflow") + ", hostname: h", []apiView{ledToHost}},
		"to a listed account":    {listed, listed, runningAs("other"), runningAs("workflow"), []apiView{ledToHost}},
		"to an unlisted account": {listed, listed, runningAs("workflow"), runningAs("other"), []apiView{{}}},
	} {
		was, is := jobSetOf(t, c.was), jobSetOf(t, c.is)
		edited := must(c.today.ResourceEdit(d, is, was, is, must(c.madeWith.Resource(d, was, was)).Object)).Object
		checkSame(t, name, jobViews(d, edited), c.want)
		if c.want[0].Server != "" {
			checkSame(t, name+": holds the stand-in", HasHostAlias(edited, listed.HostAPI.standIn()), true)
		}
	}
}

func TestWhileTheWayIsNotKnownAJobScalesButGainsNoContainer(t *testing.T) {
	d, job, r := builtinKind("jobset"), jobSetOf(t, runningAs("workflow")), rulesListing("workflow")
	copied := must(r.Resource(d, job, job)).Object
	r.HostAPI = HostAPI{}
	scaled := job.DeepCopy()
	scaled.Object["spec"].(map[string]any)["replicatedJobs"].([]any)[0].(map[string]any)["replicas"] = int64(2)
	checkSame(t, "scaled", jobViews(d, must(r.ResourceEdit(d, scaled, job, scaled, copied)).Object), []apiView{ledToHost})

	grown := jobSetOf(t, runningAs("workflow"), runningAs("workflow"))
	if _, err := r.ResourceEdit(d, grown, job, grown, copied); fault.As(err) == nil || fault.IsTerminal(err) {
		t.Errorf("a new template: got %v, want it to wait", err)
	}
}

func TestAShadowHasOnlyAListedAccountThatTheHostsJobNames(t *testing.T) {
	d, r := builtinKind("jobset"), rulesListing("workflow", "admin", "default")
	job := jobSetOf(t, runningAs("workflow"), runningAs("other"))
	ended := job.DeepCopy()
	ended.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Completed", "status": "True"}}}
	pods := operatorsPods(d, must(r.Resource(d, job, job)).Object)
	claiming := func(account string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{marks.HostAccountAnnotation: account}},
			Spec:       corev1.PodSpec{ServiceAccountName: account},
		}
	}
	for name, c := range map[string]struct {
		job    *unstructured.Unstructured
		remote *corev1.Pod
		want   string
	}{
		"the listed template's pod":       {job, pods[0], "workflow"},
		"the other template's":            {job, pods[1], ""},
		"another listed account":          {job, claiming("admin"), ""},
		"the account that admission adds": {job, claiming("default"), ""},
		"the job's unlisted account":      {job, claiming("other"), ""},
		"a job that has ended":            {ended, pods[0], ""},
	} {
		shadow := r.Shadow(c.remote, "team", metav1.OwnerReference{})
		r.NameAccount(shadow, c.remote, d, c.job)
		checkSame(t, name, []string{shadow.Spec.ServiceAccountName, shadow.Annotations[marks.HostAccountAnnotation]}, []string{c.want, c.want})
		checkSame(t, name+": no token", *shadow.Spec.AutomountServiceAccountToken, false)
	}
}
