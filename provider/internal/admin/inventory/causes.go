package inventory

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Cause says why something waits, has failed, or runs badly.
type Cause struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	weight weight
}

// weight decides which pod speaks for its job. A worker that waits for a broken head is lighter than the head.
type weight int

const (
	// starting is how every pod begins, and unready how most go on. An event may know why either lasts.
	starting weight = iota
	unready
	// past is a failure that may have been made good since.
	past
	blocked
	broken
)

// IsKnown reports whether there is anything to say.
func (c Cause) IsKnown() bool { return c.Reason != "" || c.Message != "" }

// IsTrouble reports whether it says more than that a pod is on its way.
func (c Cause) IsTrouble() bool { return c.weight > unready }

// Text is the reason and the message in one.
func (c Cause) Text() string { return joinWords(": ", c.Reason, c.Message) }

// and adds a second cause to the message, unless that says nothing new.
func (c Cause) and(other Cause) Cause {
	if !c.IsKnown() {
		return other
	}
	if !strings.Contains(c.Text(), cmp.Or(other.Message, other.Reason)) {
		c.Message = joinWords("; ", c.Message, other.Text())
	}
	return c
}

func joinWords(separator string, words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), separator)
}

// causeOfJob reads the places where its definition has farnode write a reason, since the operator writes its own there.
func causeOfJob(d *kinds.Definition, job *unstructured.Unstructured, state translate.State) Cause {
	status := translate.StatusOf(job)
	var found kinds.Cause
	switch {
	case state == translate.StateFailed:
		found = kinds.ReadCause(d.Statuses.Failed, status)
	case state == translate.StateRunning:
		found = kinds.ReadCause(falseConditions(d.Statuses.Waiting), status)
	case state == translate.StateWaiting && translate.OperatorOf(job) == "":
		found = kinds.ReadCause(d.Statuses.Waiting, status)
	}
	return Cause{Reason: found.Reason, Message: found.Message}
}

// falseConditions is the part of a template, such as Ready=False, that means trouble from an operator too.
func falseConditions(template map[string]any) map[string]any {
	conditions, _ := template["conditions"].([]any)
	return map[string]any{"conditions": slices.DeleteFunc(slices.Clone(conditions), func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["status"] != string(corev1.ConditionFalse)
	})}
}

// terminating is the cause of an object that has been deleted, and is still there.
func terminating(object metav1.Object, hasEnded bool) Cause {
	if object == nil || object.GetDeletionTimestamp() == nil {
		return Cause{}
	}
	var holds []string
	if _, isPod := object.(*corev1.Pod); isPod && !hasEnded {
		holds = append(holds, "its copy to stop")
	}
	for _, finalizer := range object.GetFinalizers() {
		holds = append(holds, "the finalizer "+finalizer)
	}
	waitsFor := cmp.Or(strings.Join(holds, " and "), "its node to remove it")
	return Cause{Reason: "Terminating", Message: "it has been deleted, and waits for " + waitsFor, weight: blocked}
}
