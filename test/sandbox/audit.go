package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	auditFile = "audit.json"
	// auditBarrier is requested to learn when the log has caught up.
	auditBarrier = "/version"
	// RecordedNamespace is where a test puts the service accounts whose writes are to be logged with their bodies.
	RecordedNamespace = "recorded"
)

// The reads of the cluster's own parts and of polling tests would be most of the log.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
- {level: Metadata, users: [admin], nonResourceURLs: [` + auditBarrier + `]}
- {level: None, users: ["system:apiserver"]}
- level: None
  verbs: [get, list, watch]
  users: [admin, "system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"]
- {level: None, verbs: [get, list, watch], userGroups: ["system:nodes"]}
- level: RequestResponse
  verbs: [create, update, patch, delete]
  userGroups: ["system:serviceaccounts:` + RecordedNamespace + `"]
  resources: [{resources: [pods, "pods/*", secrets, configmaps]}, {group: kubeflow.org}]
- level: RequestResponse
  verbs: [patch, delete]
  users: ["system:kube-controller-manager"]
  resources: [{resources: [pods, pods/status]}]
- {level: Metadata}
`

// An AuditEvent is one request that an API server answered, or began to for a watch or stream.
type AuditEvent struct {
	// Time is when the request arrived, and Answered when the server was done with it.
	Time, Answered             time.Time
	User, UserAgent, Verb, URI string
	// Pod and PodUID are those of the pod that the user's token is bound to, if any.
	Pod, PodUID string
	// Object is empty for a request that is not about a resource.
	Object Object
	Code   int
	// Denied says that the user lacked the right. Admission, such as a full quota, also answers 403.
	Denied bool
	// Request and Reply are the bodies. They are logged for what the accounts of RecordedNamespace
	// write to workloads, Secrets and ConfigMaps, and for what the cluster's controllers do to pods.
	Request, Reply json.RawMessage
}

// An Object is what a request is about.
type Object struct {
	Group                                  string `json:"apiGroup"`
	Resource, Subresource, Namespace, Name string
}

// IsWrite reports whether the request tried to change something.
func (e AuditEvent) IsWrite() bool { return isWrite(e.Verb, e.URI) }

func (e AuditEvent) String() string {
	return fmt.Sprintf("%s %s %s %s: %d", e.Time.Format("15:04:05.000"), e.User, e.Verb, e.URI, e.Code)
}

// isWrite does not count a dry run.
func isWrite(verb, uri string) bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, verb) && !strings.Contains(uri, "dryRun=")
}

// Audit returns the requests that were answered before the call, in that order, and that match.
// Reads by "admin" and by the cluster's own components are not recorded.
func (c *Cluster) Audit(t T, match func(AuditEvent) bool) []AuditEvent {
	t.Helper()
	id := rand.String(16)
	check(t, c.Client.CoreV1().RESTClient().Get().AbsPath(auditBarrier).SetHeader("Audit-ID", id).Do(t.Context()).Error())
	var all []AuditEvent
	Eventually(t, func() (err error) {
		all, err = c.audit.readThrough(c.path(auditFile), id)
		return err
	})
	return slices.DeleteFunc(all, func(e AuditEvent) bool { return !match(e) })
}

// By matches the requests of one user, for Audit.
func By(user *User) func(AuditEvent) bool {
	return func(e AuditEvent) bool { return e.User == user.Name }
}

type auditLog struct {
	mu     sync.Mutex
	offset int64
	events []AuditEvent
	// seen holds audit IDs, because a watch is logged when it starts and again when it ends.
	seen map[string]bool
}

func (l *auditLog) readThrough(path, id string) ([]AuditEvent, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		}
		if err := errors.Join(err, l.add(line)); err != nil {
			return nil, err
		}
		l.offset += int64(len(line))
	}
	if !l.seen[id] {
		return nil, errors.New("the audit log has not caught up")
	}
	return slices.Clone(l.events), nil
}

func (l *auditLog) add(line []byte) error {
	var entry struct {
		AuditID, RequestURI, Verb, UserAgent string
		User                                 struct {
			Username string
			Extra    map[string][]string
		}
		ObjectRef                                Object
		ResponseStatus                           struct{ Code int }
		RequestReceivedTimestamp, StageTimestamp time.Time
		Annotations                              map[string]string
		RequestObject, ResponseObject            json.RawMessage
	}
	if err := json.Unmarshal(line, &entry); err != nil {
		return err
	}
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	barrier := entry.User.Username == "admin" && entry.RequestURI == auditBarrier
	if !barrier && !l.seen[entry.AuditID] {
		l.events = append(l.events, AuditEvent{
			Time: entry.RequestReceivedTimestamp, Answered: entry.StageTimestamp, User: entry.User.Username, UserAgent: entry.UserAgent,
			Verb: entry.Verb, URI: entry.RequestURI, Object: entry.ObjectRef, Code: entry.ResponseStatus.Code,
			Pod:     strings.Join(entry.User.Extra["authentication.kubernetes.io/pod-name"], ","),
			PodUID:  strings.Join(entry.User.Extra["authentication.kubernetes.io/pod-uid"], ","),
			Denied:  entry.Annotations["authorization.k8s.io/decision"] == "forbid",
			Request: entry.RequestObject, Reply: entry.ResponseObject,
		})
	}
	l.seen[entry.AuditID] = true
	return nil
}
