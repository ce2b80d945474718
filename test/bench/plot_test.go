//go:build bench

package bench

import (
	"fmt"
	"math"
	"strings"
)

// The plot's area, in pixels, and the decades of milliseconds that it spans.
const (
	left, right, top, bottom = 80.0, 600.0, 40.0, 340.0
	decades                  = 4
)

var colours = []struct{ route, colour string }{{"floor", "#777777"}, {"limit", "#e69f00"}, {"farnode", "#0072b2"}}

// plot draws the median, over the repeats, of each load's latencies. It is empty if there are none.
func plot(all samples) string {
	if len(all[loadMeasure("farnode", "p99", loads[len(loads)-1])]) == 0 {
		return ""
	}
	var svg strings.Builder
	x := func(load int) float64 { return left + (right-left)*float64(load)/float64(loads[len(loads)-1]) }
	y := func(ms float64) float64 { return bottom - (bottom-top)*math.Log10(ms)/decades }
	text := func(x, y float64, anchor, words string) {
		fmt.Fprintf(&svg, "<text x='%.0f' y='%.0f' text-anchor='%s'>%s</text>\n", x, y, anchor, words)
	}
	line := func(points, colour, dashes string) {
		fmt.Fprintf(&svg, "<polyline points='%s' fill='none' stroke='%s' stroke-width='2' stroke-dasharray='%s'/>\n",
			points, colour, dashes)
	}

	svg.WriteString("<svg xmlns='http://www.w3.org/2000/svg' width='760' height='390' font-family='sans-serif' font-size='13'>\n")
	svg.WriteString("<rect width='100%' height='100%' fill='white'/>\n")
	text(left, 22, "start", "Round trip of a pod, against load")
	text((left+right)/2, bottom+40, "middle", "pods submitted a second")
	for decade := range decades + 1 {
		ms := math.Pow10(decade)
		line(fmt.Sprintf("%.0f,%.0f %.0f,%.0[2]f", left, y(ms), right), "#eeeeee", "none")
		text(left-8, y(ms)+4, "end", fmt.Sprintf("%g ms", ms))
	}
	for _, load := range loads {
		text(x(load), bottom+18, "middle", fmt.Sprint(load))
	}
	legend := bottom
	for _, c := range colours {
		for _, s := range []struct{ statistic, dashes string }{{"median", "none"}, {"p99", "5 4"}} {
			var points []string
			for _, load := range loads {
				values, _, _ := all.columns(loadMeasure(c.route, s.statistic, load))
				points = append(points, fmt.Sprintf("%.1f,%.1f", x(load), y(median(values))))
			}
			line(strings.Join(points, " "), c.colour, s.dashes)
			legend -= 22
			line(fmt.Sprintf("%.0f,%.0f %.0f,%.0[2]f", right+14, legend, right+42), c.colour, s.dashes)
			text(right+48, legend+4, "start", c.route+", "+s.statistic)
		}
	}
	return svg.String() + "</svg>\n"
}
