package shadow

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/recent"
)

func TestADriversShadowStaysUnlessItsJobGoesOnWithoutIt(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*departure)
		want fate
	}{
		"the job has ended":                     {func(d *departure) { d.jobEnded = true }, fateKeep},
		"its end is yet to come":                {func(*departure) {}, fateKeep},
		"a worker":                              {func(d *departure) { d.isDriver, d.jobEnded = false, true }, fateDelete},
		"a worker waits for no cache":           {func(d *departure) { d.isDriver, d.jobKnown = false, false }, fateDelete},
		"a new term has yet to read the job":    {func(d *departure) { d.jobKnown, d.jobExists = false, false }, fateWait},
		"the job has gone":                      {func(d *departure) { d.isKept, d.jobExists = true, false }, fateDelete},
		"the job is suspended":                  {func(d *departure) { d.isKept, d.jobStopped = true, true }, fateDelete},
		"it was suspended after its end":        {func(d *departure) { d.jobEnded, d.jobStopped = true, true }, fateKeep},
		"the head is replaced":                  {func(d *departure) { d.isKept, d.hasSuccessor = true, true }, fateDelete},
		"it is replaced after the job's end":    {func(d *departure) { d.jobEnded, d.hasSuccessor = true, true }, fateKeep},
		"and again and again":                   {func(d *departure) { d.jobEnded, d.keptBefore = true, maxKept }, fateDelete},
		"which takes none of the first away":    {func(d *departure) { d.isKept, d.keptBefore = true, maxKept }, fateKeep},
		"the definition has other drivers now":  {func(d *departure) { d.isKept, d.isDriver = true, false }, fateKeep},
		"the plugin has been turned off since":  {func(d *departure) { *d = departure{isKept: true} }, fateKeep},
		"its owner is of no kind that is known": {func(d *departure) { *d = departure{} }, fateDelete},
	} {
		d := departure{kindFollowed: true, isDriver: true, jobKnown: true, jobExists: true}
		c.edit(&d)
		if got := d.fate(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

type jobsOfKind struct {
	Jobs
	definition *kinds.Definition
}

func (j jobsOfKind) Definition() *kinds.Definition { return j.definition }

type onePod struct {
	podindex.PodCache
	pod *corev1.Pod
}

func (o onePod) Entry(types.NamespacedName) *cluster.PodEntry { return cluster.NewEntry(o.pod) }

func TestADriversEndIsKnownAsSoonAsTheCacheDropsIt(t *testing.T) {
	definitions, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	c := &Controller{
		options: Options{Index: podindex.New()}, departed: recent.New[types.UID, departedPod](departedTTL, maxDeparted),
		originals: cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{}),
	}
	for _, d := range definitions {
		c.options.Jobs = append(c.options.Jobs, jobsOfKind{definition: d})
	}
	driver := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "driver", UID: "remote", Labels: map[string]string{"spark-role": "driver"}}}
	shadow := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: "driver", UID: "host", Annotations: map[string]string{marks.RemoteUIDAnnotation: "remote"},
	}}
	key := cluster.Key(driver)
	c.options.Index.Update(t.Context(), onePod{pod: shadow}, key, func(*corev1.Pod) (*cluster.PodEntry, bool) { return cluster.NewEntry(driver), true })

	c.noteDeparture(driver, false)
	if c.lastSeen(key, shadow) != nil {
		t.Error("a pod that has not been deleted is remembered")
	}
	deleted := driver.DeepCopy()
	deleted.DeletionTimestamp = new(metav1.Now())
	c.noteDeparture(deleted, false)
	if c.lastSeen(key, shadow) != deleted {
		t.Error("the deleted pod is not known until the cache says that it has gone")
	}
}
