package console

import (
	"math"
	"slices"

	"github.com/go-analyze/charts"

	"github.com/sluice-llm/sluice/internal/api"
)

const (
	maxSeries = 16
	maxPoints = 200
	maxLabel  = 32
	minSide   = 100
	maxSide   = 4000
	maxValue  = 1e18

	gridLines      = 4
	pixelsPerLabel = 70
)

// Chart is a picture that the page asks for. It holds no names: the page writes its own legend, so
// what users call their tenants and features never reaches the SVG.
type Chart struct {
	// Kind is "lines", or "areas" or "bars", which are stacked.
	Kind string `json:"kind"`
	// Unit is "count", "seconds" or "usd".
	Unit   string `json:"unit"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	// Ink is the colour of the axes. The background stays clear.
	Ink string `json:"ink"`
	// Labels are the times along the bottom, one for each value of a series.
	Labels []string `json:"labels"`
	Series []Series `json:"series"`
	// Gaps are the places in Labels for which nothing is known. Lines break there.
	Gaps []int `json:"gaps"`
}

// Series is one line, or one layer of a stack.
type Series struct {
	Color  string    `json:"color"`
	Values []float64 `json:"values"`
}

func (c Chart) check() error {
	refuse := api.InvalidRequest.Refuse
	switch _, known := units[c.Unit]; {
	case c.Kind != "lines" && c.Kind != "areas" && c.Kind != "bars":
		return refuse("kind must be lines, areas or bars").About("kind")
	case !known:
		return refuse("unit must be count, seconds or usd").About("unit")
	case min(c.Width, c.Height) < minSide || max(c.Width, c.Height) > maxSide:
		return refuse("width and height must be from %d to %d", minSide, maxSide).About("width")
	case len(c.Labels) < 2 || len(c.Labels) > maxPoints || slices.ContainsFunc(c.Labels, func(l string) bool { return len(l) > maxLabel }):
		return refuse("a chart has 2 to %d labels of up to %d bytes", maxPoints, maxLabel).About("labels")
	case len(c.Series) == 0 || len(c.Series) > maxSeries:
		return refuse("a chart has 1 to %d series", maxSeries).About("series")
	case slices.ContainsFunc(c.Gaps, func(gap int) bool { return gap < 0 || gap >= len(c.Labels) }):
		return refuse("a gap is the place of a label, from 0").About("gaps")
	}
	for _, series := range c.Series {
		if len(series.Values) != len(c.Labels) || slices.Min(series.Values) < 0 || slices.Max(series.Values) > maxValue {
			return refuse("a series has one value from 0 to %g for each label", maxValue).About("series")
		}
	}
	return nil
}

// SVG draws the chart.
func (c Chart) SVG() ([]byte, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	var values [][]float64
	for _, series := range c.Series {
		drawn := slices.Clone(series.Values)
		for _, gap := range c.Gaps {
			drawn[gap] = charts.GetNullValue()
		}
		values = append(values, drawn)
	}
	theme, font := c.theme(), charts.FontStyle{FontSize: 8.5, FontColor: charts.ParseColor(c.Ink)}
	padding := charts.NewBox(2, 10, 6, 2)
	bottom := charts.XAxisOption{Labels: c.Labels, LabelFontStyle: font, BoundaryGap: new(false), LabelCount: min(len(c.Labels), 3)}
	side := []charts.YAxisOption{{
		Min: new(0.0), Max: new(gridLines * units[c.Unit].step(c.peak()/gridLines)), LabelCount: gridLines + 1,
		LabelFontStyle: font, ValueFormatter: units[c.Unit].format,
	}}

	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: c.Width, Height: c.Height, Theme: theme})
	var err error
	if c.Kind == "bars" {
		padding.Right = 16 // the last label is wider than a narrow bar
		bottom.Labels, bottom.LabelCount, bottom.BoundaryGap = c.barLabels(), len(c.Labels), new(true)
		err = painter.BarChart(charts.BarChartOption{
			Theme: theme, Padding: padding, CategoryAxis: bottom, ValueAxis: side,
			SeriesList: charts.NewSeriesListBar(values), StackSeries: new(true),
		})
	} else {
		stroke := 1.75
		if c.Kind == "areas" {
			stroke = 0.01 // an empty layer's outline would colour the top of the stack; zero means the default
		}
		err = painter.LineChart(charts.LineChartOption{
			Theme: theme, Padding: padding, XAxis: bottom, YAxis: side,
			SeriesList: charts.NewSeriesListLine(values), StackSeries: new(c.Kind == "areas"),
			Symbol: charts.Symbol{Shape: charts.SymbolNone}, LineStrokeWidth: stroke, FillOpacity: 210,
		})
	}
	if err != nil {
		return nil, api.InvalidRequest.Refuse("the chart cannot be drawn: %.200s", err.Error())
	}
	return painter.Bytes()
}

// barLabels blanks labels at even steps, counting back from the latest, so that each stands under its own bar.
func (c Chart) barLabels() []string {
	labels, step := make([]string, len(c.Labels)), len(c.Labels)*pixelsPerLabel/c.Width+1
	for i := len(labels) - 1; i >= 0; i -= step {
		labels[i] = c.Labels[i]
	}
	return labels
}

func (c Chart) theme() charts.ColorPalette {
	ink := charts.ParseColor(c.Ink)
	option := charts.ThemeOption{
		BackgroundColor: charts.ColorTransparent, TextColor: ink,
		AxisStrokeColor: ink.WithAlpha(90), AxisSplitLineColor: ink.WithAlpha(36),
	}
	for _, series := range c.Series {
		option.SeriesColors = append(option.SeriesColors, charts.ParseColor(series.Color))
	}
	return charts.MakeTheme(option)
}

// peak is the height of the highest line or stack.
func (c Chart) peak() (peak float64) {
	for i := range c.Labels {
		stack := 0.0
		for _, series := range c.Series {
			if c.Kind == "lines" {
				stack = 0
			}
			stack += series.Values[i]
			peak = math.Max(peak, stack)
		}
	}
	return peak
}
