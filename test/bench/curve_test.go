package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

var plotFile = flag.String("plot", "", "a file for BenchmarkCurve's plot, as SVG")

// curve is one stand's turns, at each number of busy sessions.
type curve struct {
	title       string
	sessions    []int
	turns, base []load
}

// BenchmarkCurve is latency against load, from 1 busy session to 128.
func BenchmarkCurve(b *testing.B) {
	var curves []curve
	onBoth(b, func(b *testing.B, s *stand) {
		turns := s.busy(b, 128)
		floors := s.floorTurns(b, 128)
		c := curve{title: map[int]string{1: "Embedded", 3: "Three nodes"}[s.replicas], sessions: []int{1, 2, 4, 8, 16, 32, 64, 128}}
		c.turns, c.base = make([]load, len(c.sessions)), make([]load, len(c.sessions))
		for b.Loop() {
			s.settle(b)
			for i, n := range c.sessions {
				c.turns[i].run(b, turns[:n], 2*time.Second)
				c.base[i].run(b, floors[:n], time.Second)
			}
		}
		b.ReportMetric(0, "ns/op")
		for i, n := range c.sessions {
			b.Logf("%3d sessions: %4.0f turns/s, p50 %.1f ms, p99 %.1f ms; floor %4.0f turns/s, p50 %.1f ms", n,
				c.turns[i].rate(), c.turns[i].turns.percentile(50), c.turns[i].turns.percentile(99), c.base[i].rate(), c.base[i].turns.percentile(50))
		}
		curves = append(curves, c)
	})
	if *plotFile != "" {
		harness.Must(b, os.WriteFile(*plotFile, plot(curves), 0o644))
	}
}

// panel draws one curve: the sessions and the milliseconds are both on log scales.
type panel struct {
	*strings.Builder
	left float64
}

const panelWidth, plotWidth, plotTop, plotHeight = 420, 330, 40, 240

func (p panel) x(sessions int) float64 { return p.left + plotWidth*math.Log2(float64(sessions))/7 }
func (p panel) y(ms float64) float64   { return plotTop + plotHeight*(3-math.Log10(ms))/3.5 }

func (p panel) text(x, y float64, attributes string, words any) {
	fmt.Fprintf(p, "<text x='%.0f' y='%.0f' %s>%v</text>\n", x, y, attributes, words)
}

func (p panel) line(row int, name, style string, sessions []int, loads []load, percentile int) {
	var points string
	for i, n := range sessions {
		points += fmt.Sprintf("%.1f,%.1f ", p.x(n), p.y(loads[i].turns.percentile(percentile)))
	}
	key := float64(plotTop + 14 + 16*row)
	for _, points := range []string{points, fmt.Sprintf("%.0f,%.0f %.0f,%.0[2]f", p.left+8, key, p.left+32)} {
		fmt.Fprintf(p, "<polyline points='%s' fill='none' stroke-width='2' %s/>\n", points, style)
	}
	p.text(p.left+38, key+4, "", name)
}

func plot(curves []curve) []byte {
	var svg strings.Builder
	fmt.Fprintf(&svg, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='330' font-family='sans-serif' font-size='12'>\n", panelWidth*len(curves)+20)
	svg.WriteString("<rect width='100%' height='100%' fill='white'/>\n")
	for i, c := range curves {
		p := panel{&svg, float64(panelWidth*i + 75)}
		p.text(p.left, 22, "font-weight='bold'", c.title+": prompt to receipt")
		for _, ms := range []float64{1, 10, 100, 1000} {
			fmt.Fprintf(p, "<path d='M%.0f %.0fh%d' stroke='#ddd'/>\n", p.left, p.y(ms), plotWidth)
			p.text(p.left-8, p.y(ms)+4, "text-anchor='end'", fmt.Sprint(ms, " ms"))
		}
		p.text(p.left-18, 298, "text-anchor='end'", "sessions")
		p.text(p.left-18, 314, "text-anchor='end' fill='#666'", "turns/s")
		for j, n := range c.sessions {
			p.text(p.x(n), 298, "text-anchor='middle'", n)
			p.text(p.x(n), 314, "text-anchor='middle' fill='#666'", math.Round(c.turns[j].rate()))
		}
		p.line(0, "Belay p99", "stroke='#c2570c' stroke-dasharray='5 3'", c.sessions, c.turns, 99)
		p.line(1, "Belay p50", "stroke='#1d5fbf'", c.sessions, c.turns, 50)
		p.line(2, "floor p50", "stroke='#888'", c.sessions, c.base, 50)
	}
	return []byte(svg.String() + "</svg>\n")
}
