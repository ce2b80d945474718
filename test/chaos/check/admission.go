package check

import "strings"

// Admission is what the remote's admission does to the copies of one workload, and to which of their writes.
type Admission struct {
	Action Action
	Writes Writes
}

// Action is what admission does to a write.
type Action string

// The actions. The first two take away only what is farnode's, so that the run still knows the copy.
const (
	DropLabels         Action = "drop-labels"
	ReplaceAnnotations Action = "replace-annotations"
	Refuse             Action = "refuse"
)

// Writes are those that admission acts on.
type Writes string

// The choices of writes.
const (
	Creation    Writes = "creation"
	FirstUpdate Writes = "first-update"
	EveryWrite  Writes = "every-write"
)

// String returns the value for AdmissionLabel.
func (a Admission) String() string { return string(a.Action) + "." + string(a.Writes) }

// Admission returns the zero Admission for an object that admission leaves alone.
func (o *Object) Admission() Admission {
	action, writes, _ := strings.Cut(o.Labels[AdmissionLabel], ".")
	return Admission{Action(action), Writes(writes)}
}

// mayRefuse reports whether no copy can exist, or none that keeps its marks. All else can be put right by one more write.
func (a Admission) mayRefuse() bool {
	return a.Writes == EveryWrite || a == Admission{Refuse, Creation}
}
