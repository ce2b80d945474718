package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A podSide is one of the two host namespaces in which a scenario runs.
type podSide struct {
	*rig
	local bool
}

// A podView is all that the host shows of a pod, by path: its row, labels, annotations, status and logs.
type podView map[string]string

const (
	rowField    = "row"
	outputField = "log.main"
)

// uniqueText matches what differs between any two runs of a pod: times, IDs and the name of the token's volume.
var uniqueText = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|\w{3}, \d\d \w{3} \d{4} [\d:]+ [-+]\d{4}| \(\w+ ago\)|` +
	`containerd://\w+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|kube-api-access-\w+`)

// generic also hides a difference that the docs list: messages name the remote's namespace.
func (s podSide) generic(text string) string {
	return strings.NewReplacer(s.namespace, "NAMESPACE", s.remoteNamespace, "NAMESPACE").Replace(uniqueText.ReplaceAllString(text, "*"))
}

// row returns a pod with its READY, STATUS and RESTARTS, from the table that kubectl prints.
func (s podSide) row(name string) (*corev1.Pod, string, error) {
	data, err := s.host.Client.CoreV1().RESTClient().Get().Namespace(s.namespace).
		Resource("pods").Name(name).Param("includeObject", "Object").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(s.Context())
	var table metav1.Table
	err = errors.Join(err, json.Unmarshal(data, &table))
	if err != nil {
		return nil, "", err
	}
	pod, cells := &corev1.Pod{}, table.Rows[0].Cells
	restarts, _, _ := strings.Cut(fmt.Sprint(cells[3]), " ")
	return pod, fmt.Sprint(cells[1], " ", cells[2], " ", restarts), json.Unmarshal(table.Rows[0].Object.Raw, pod)
}

// view fails unless the pod has reached the outcome.
func (s podSide) view(name string, want podOutcome) (podView, error) {
	pod, row, err := s.row(name)
	if err != nil {
		return nil, err
	}
	if err := parityMatch("the row", row, want.row); err != nil {
		return nil, fmt.Errorf("%w, with the status %s", err, &pod.Status)
	}
	view := podView{rowField: row}
	if err := s.addStatus(view, pod); err != nil {
		return nil, err
	}
	// A kubelet removes the logs of a deleted pod at a time of its own.
	if pod.DeletionTimestamp == nil {
		s.addLogs(view, pod)
	}
	return view, errors.Join(parityMatch("the output", parityWords(view[outputField]), want.output),
		wantThat(strings.Contains(pod.Status.String(), want.says), "the status lacks %q: %s", want.says, &pod.Status))
}

func (s podSide) addStatus(view podView, pod *corev1.Pod) error {
	status := pod.Status.DeepCopy()
	if s.local {
		// A difference that the docs list. Taking them from this side only shows that the other has none.
		status.PodIP, status.PodIPs, status.HostIP, status.HostIPs = "", nil, "", nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(status)
	var add func(path string, value any)
	add = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			view[path] = "{}"
			for key, field := range value {
				add(path+"."+key, field)
			}
		case []any:
			for i, item := range value {
				add(fmt.Sprintf("%s[%d]", path, i), item)
			}
		case int64:
			view[path] = fmt.Sprint(value)
			if strings.HasSuffix(path, ".observedGeneration") {
				view[path] = fmt.Sprint(pod.Generation-value, " behind")
			}
		default:
			view[path] = s.generic(fmt.Sprint(value))
		}
	}
	add("status", fields)
	annotations := maps.Clone(pod.Annotations)
	delete(annotations, "farnode.dev/record")
	delete(annotations, "farnode.dev/pod-ip")
	delete(annotations, "farnode.dev/remote-node")
	view["labels"], view["annotations"] = fmt.Sprint(pod.Labels), fmt.Sprint(annotations)
	return err
}

func (s podSide) addLogs(view podView, pod *corev1.Pod) {
	names := strings.NewReplacer(s.namespace, "NAMESPACE", s.remoteNamespace, "REMOTE-NAMESPACE", string(pod.UID), "UID",
		s.host.Node, "HOST-NODE", s.remote.Node, "REMOTE-NODE")
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if log, err := parityLog(s.rig, pod.Name, c.Name); err != nil {
			view["error."+c.Name] = s.generic(err.Error())
		} else {
			view["log."+c.Name] = names.Replace(log)
		}
	}
}

// describedDifferently matches the fields of kubectl describe that the docs list as different. A view compares the annotations.
var describedDifferently = regexp.MustCompile(`(?m)^(Node|IP|IPs|Annotations|Node-Selectors):.*\n( .*\n)*|unreachable:NoExecute op=Exists for \d+s|\(lasts .*\)`)

// printed returns what kubectl itself prints of some pods, by pod and line.
func (s podSide) printed(names []string) podView {
	s.Helper()
	view := podView{}
	for line := range strings.Lines(s.kubectl("get", "pods", "--no-headers")) {
		columns := strings.Fields(line)
		view[columns[0]] = strings.Join(columns[1:4], " ")
	}
	var pod string
	var number int
	for line := range strings.Lines(describedDifferently.ReplaceAllString(s.kubectl("describe", "pods", "--show-events=false"), "")) {
		if name, starts := strings.CutPrefix(line, "Name:"); starts {
			pod, number = strings.TrimSpace(name), 0
		}
		number++
		view[fmt.Sprintf("%s:%03d", pod, number)] = s.generic(parityWords(line))
	}
	// Naming the pods to kubectl instead would cost a throttled request for each.
	maps.DeleteFunc(view, func(path, _ string) bool { return !slices.Contains(names, strings.Split(path, ":")[0]) })
	s.equal("kubectl printed a row and a description of each", len(view) > 20*len(names), true)
	return view
}

func compareViews(local, forwarded podView) error {
	both := maps.Clone(local)
	maps.Copy(both, forwarded)
	var differences []error
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if local[path] != forwarded[path] {
			differences = append(differences, fmt.Errorf("%s: local %q, forwarded %q", path, local[path], forwarded[path]))
		}
	}
	return errors.Join(differences...)
}
