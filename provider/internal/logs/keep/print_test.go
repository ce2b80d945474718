package keep

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/logs"
)

func TestOptionsWorkAsOnAKubeletAndNoticesShowOnlyWhereTheyMatter(t *testing.T) {
	f := lead(t, Options{Dir: t.TempDir(), Node: "east", PerContainer: 1 << 20, Total: 1 << 20},
		func(s *Store) { s.now = func() time.Time { return epoch.Add(10 * time.Second) } })
	whole, holed, long := runOf("whole", 0), runOf("holed", 0), runOf("long", 0)
	f.write(logs.Batch{Run: whole, End: true}, "a\n", "\xff\x00\n", "c")
	f.write(logs.Batch{Run: holed}, "a\n", "b")
	f.write(logs.Batch{Run: holed, Gap: true, Cut: true}, "c\n")
	piece := strings.Repeat("x", maxText)
	f.write(logs.Batch{Run: long, End: true}, piece+"\n", piece+"y\n")

	type options = corev1.PodLogOptions
	n := func(n int64) *int64 { return &n }
	second := func(n int) *metav1.Time { return &metav1.Time{Time: epoch.Add(time.Duration(n) * time.Second)} }
	at := func(second string) string { return "2026-01-02T03:04:0" + second + ".000000000Z " }
	for name, c := range map[string]struct {
		run     logs.Run
		options options
		want    string
	}{
		"all":                    {whole, options{}, "a\n\xff\x00\nc"},
		"tail":                   {whole, options{TailLines: n(1)}, "c"},
		"a long tail":            {whole, options{TailLines: n(1<<63 - 1)}, "a\n\xff\x00\nc"},
		"since a time":           {whole, options{SinceTime: second(1)}, "\xff\x00\nc"},
		"since seconds":          {whole, options{SinceSeconds: n(8)}, "c"},
		"tail, then since":       {whole, options{TailLines: n(2), SinceTime: second(2)}, "c"},
		"timestamps count":       {whole, options{Timestamps: true, LimitBytes: n(35)}, at("0") + "a\n20"},
		"a long line's pieces":   {long, options{Timestamps: true}, at("0") + piece + "\n" + at("1") + piece + "y\n"},
		"a tail of one piece":    {long, options{Timestamps: true, TailLines: n(1)}, at("1") + "y\n"},
		"every notice":           {holed, options{}, noticeCut + "a\nb\n" + noticeGap + "c\n" + noticeUnended},
		"no tail":                {holed, options{TailLines: n(0)}, ""},
		"a tail after the gap":   {holed, options{TailLines: n(1)}, "c\n" + noticeUnended},
		"a tail up to the cut":   {holed, options{TailLines: n(3)}, "a\nb\n" + noticeGap + "c\n" + noticeUnended},
		"a tail beyond the cut":  {holed, options{TailLines: n(4), LimitBytes: n(int64(len(noticeCut)))}, noticeCut},
		"notices with the times": {holed, options{SinceTime: second(2), Timestamps: true}, at("2") + noticeGap + at("2") + "c\n" + at("2") + noticeUnended},
	} {
		if got := f.print(c.run, c.options); got != c.want {
			t.Errorf("%s: got %.300q, want %.300q", name, got, c.want)
		}
	}
}
