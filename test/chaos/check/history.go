package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Party is who made a request.
type Party string

// The parties.
const (
	Farnode Party = "farnode"
	// User makes and deletes workloads on a host.
	User Party = "user"
	// Player is the remote's kubelet and operator.
	Player Party = "player"
	// Stranger removes copies and their marks, and makes foreign objects.
	Stranger Party = "stranger"
	// System is a cluster's own controllers.
	System Party = "system"
)

// Actor is a party, and for farnode which one.
type Actor struct {
	Party      Party
	Host, Node string
	Replica    int
}

// String names a farnode.
func (a Actor) String() string { return fmt.Sprintf("%s-%s-%s-%d", a.Party, a.Host, a.Node, a.Replica) }

// Write is one entry of an audit log.
type Write struct {
	Time                              time.Time
	Cluster                           string
	By                                Actor
	Verb, Resource, Subresource, Name string
	Code                              int

	// UID is that of the object that was written, and Result is what it became, if the log has them.
	UID    types.UID
	Result *Object
	// Forced says that a delete asked for no grace, and LikeKubectl that it asked for propagation in the background.
	Forced, LikeKubectl bool
}

// Decode sets UID, Result, Forced and LikeKubectl from the bodies in the log.
func (w *Write) Decode(request, reply []byte) error {
	if !w.succeeded() || len(reply) == 0 {
		return nil
	}
	if w.Verb == "delete" && len(request) > 0 {
		var options metav1.DeleteOptions
		if err := json.Unmarshal(request, &options); err != nil {
			return err
		}
		w.Forced = options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0
		w.LikeKubectl = options.PropagationPolicy != nil && *options.PropagationPolicy == metav1.DeletePropagationBackground
	}
	var head struct {
		Kind              string
		Metadata, Details struct {
			UID             types.UID
			ResourceVersion string
		}
	}
	if err := json.Unmarshal(reply, &head); err != nil {
		return err
	}
	// Of two deletes that race, one can get an object with no version. It has no place in the history.
	if head.Kind != "Status" && head.Metadata.ResourceVersion != "" {
		w.UID, w.Result = head.Metadata.UID, &Object{}
		return json.Unmarshal(reply, w.Result)
	}
	// The reply to a delete names the object. For a binding or an eviction, only the request does.
	if w.Subresource != "" && len(request) > 0 {
		if err := json.Unmarshal(request, &head); err != nil {
			return err
		}
	}
	w.UID = cmp.Or(head.Details.UID, head.Metadata.UID)
	return nil
}

func (w Write) succeeded() bool {
	return w.Code >= http.StatusOK && w.Code < http.StatusMultipleChoices
}

func (w Write) creates() bool { return w.Verb == "create" && w.Subresource == "" }

func (w Write) deletes() bool { return w.Verb == "delete" || w.Subresource == "eviction" }

func (w Write) String() string {
	by := string(w.By.Party)
	if w.By.Party == Farnode {
		by = w.By.String()
	}
	text := fmt.Sprintf("%s %-6s %-15s %s %s/%s %s: %d", w.Time.Format("15:04:05.000"),
		w.Cluster, by, w.Verb, w.Resource, w.Name, w.Subresource, w.Code)
	if w.Result != nil {
		return text + " " + w.Result.String()
	}
	return fmt.Sprintf("%s %.8s", text, w.UID)
}

// history is all that is known of one UID.
type history struct {
	cluster string
	// versions are in the order of storage, and writes in that of arrival.
	versions []*Object
	writes   []Write
	// final is nil if the object has gone.
	final *Object
}

// histories leaves out an object of which no version is known.
func histories(writes []Write, final State) (all []*history) {
	byUID := map[types.UID]*history{}
	for _, w := range writes {
		if w.Result != nil {
			all = add(all, byUID, w.Cluster, w.Result)
		}
	}
	for cluster, objects := range final {
		for _, o := range objects {
			all = add(all, byUID, cluster, o)
			byUID[o.UID].final = o
		}
	}
	for _, w := range writes {
		if h := byUID[w.UID]; h != nil {
			h.writes = append(h.writes, w)
		}
	}
	for _, h := range all {
		slices.SortStableFunc(h.writes, func(a, b Write) int { return a.Time.Compare(b.Time) })
		slices.SortStableFunc(h.versions, byStorageOrder)
	}
	return all
}

// byStorageOrder compares versions of one resource on one cluster.
func byStorageOrder(a, b *Object) int {
	return cmp.Or(cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
}

func add(all []*history, byUID map[types.UID]*history, cluster string, version *Object) []*history {
	h := byUID[version.UID]
	if h == nil {
		h = &history{cluster: cluster}
		byUID[version.UID], all = h, append(all, h)
	}
	h.versions = append(h.versions, version)
	return all
}

func (h *history) first() *Object { return h.versions[0] }

// ended returns the first version that has an outcome, or nil.
func (h *history) ended() *Object { return h.find((*Object).Ended) }

// find returns the first version that matches, or nil.
func (h *history) find(match func(*Object) bool) *Object {
	if at := slices.IndexFunc(h.versions, match); at >= 0 {
		return h.versions[at]
	}
	return nil
}

func (h *history) has(match func(Write) bool) bool { return slices.ContainsFunc(h.writes, match) }
