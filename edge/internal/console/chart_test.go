package console

import (
	"encoding/xml"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
)

func example(kind, unit string, first, second float64) Chart {
	return Chart{
		Kind: kind, Unit: unit, Width: 600, Height: 200, Ink: "rgb(88, 107, 117)", Labels: []string{"then", "now"},
		Series: []Series{{"#14a3a8", []float64{0, first}}, {"#5b7ff0", []float64{0, second}}},
	}
}

func textsOf(t *testing.T, chart Chart) []string {
	t.Helper()
	svg, err := chart.SVG()
	if err != nil {
		t.Fatal(err)
	}
	var picture struct {
		Texts   []string   `xml:"text"`
		Scripts []struct{} `xml:"script"`
	}
	if err := xml.Unmarshal(svg, &picture); err != nil || len(picture.Scripts) > 0 || strings.Contains(string(svg), "onload") {
		t.Fatalf("not a plain picture (%v): %s", err, svg)
	}
	return picture.Texts
}

func TestAxisHasRoundStepsUpToThePeak(t *testing.T) {
	for want, chart := range map[string]Chart{
		"4 3 2 1 0":                          example("areas", "count", 0, 0),
		"120 90 60 30 0":                     example("areas", "count", 70, 40),
		"80 60 40 20 0":                      example("lines", "count", 70, 40),
		"2M 1.5M 1M 500K 0":                  example("bars", "count", 1.2e6, 0.7e6),
		"2m 90s 60s 30s 0s":                  example("lines", "seconds", 61, 0),
		"8h 6h 4h 2h 0s":                     example("lines", "seconds", 5*3600, 0),
		"$2 $1.50 $1 $0.50 $0":               example("bars", "usd", 1, 0.3),
		"$0.0012 $0.0009 $0.0006 $0.0003 $0": example("bars", "usd", 0.001, 0),
	} {
		texts := slices.DeleteFunc(textsOf(t, chart), func(text string) bool { return text == "then" || text == "now" })
		if got := strings.Join(texts, " "); got != want {
			t.Errorf("the axis is %q, want %q", got, want)
		}
	}
}

func TestBarsAreLabelledAtEvenSteps(t *testing.T) {
	chart := example("bars", "count", 0, 0)
	chart.Labels = strings.Fields("a b c d e f g h i j k l m n o p q r s t u v w x")
	chart.Series = []Series{{"#14a3a8", make([]float64, len(chart.Labels))}}
	if got, want := strings.Join(textsOf(t, chart), ""), "43210cfilorux"; got != want {
		t.Errorf("the labels are %q, want %q", got, want)
	}
}

func TestLabelsAndColoursCannotBecomeMarkup(t *testing.T) {
	chart := example("lines", "count", 1, 2)
	chart.Labels[1], chart.Ink, chart.Series[0].Color = "</text><script/>", `" onload="x`, `rgb(1,2,3)" onload="x`
	if texts := textsOf(t, chart); !slices.Contains(texts, chart.Labels[1]) {
		t.Errorf("the label is not among the texts %q", texts)
	}
}

func TestBadChartsAreRefusedByField(t *testing.T) {
	for _, c := range []struct {
		param string
		spoil func(*Chart)
	}{
		{"kind", func(c *Chart) { c.Kind = "pie" }},
		{"unit", func(c *Chart) { c.Unit = "" }},
		{"width", func(c *Chart) { c.Width = 0 }},
		{"width", func(c *Chart) { c.Height = maxSide + 1 }},
		{"labels", func(c *Chart) { c.Labels = nil }},
		{"labels", func(c *Chart) { c.Labels = make([]string, maxPoints+1) }},
		{"gaps", func(c *Chart) { c.Gaps = []int{2} }},
		{"series", func(c *Chart) { c.Series = nil }},
		{"series", func(c *Chart) { c.Series[1].Values = nil }},
		{"series", func(c *Chart) { c.Series[1].Values[0] = -1 }},
		{"series", func(c *Chart) { c.Series[1].Values[0] = 1e308 }},
	} {
		chart := example("bars", "count", 1, 2)
		c.spoil(&chart)
		_, err := chart.SVG()
		if refusal, ok := errors.AsType[*api.Refusal](err); !ok || refusal.Param != c.param {
			t.Errorf("%+v gave %v, want a refusal of %s", chart, err, c.param)
		}
	}
}
