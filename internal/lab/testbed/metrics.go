package testbed

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Metrics maps each series, written as on the page (`name{label="value"}`), to its value.
type Metrics map[string]float64

// Metrics reads /metrics.
func (c *Client) Metrics() Metrics {
	c.t.Helper()
	metrics := Metrics{}
	for line := range strings.Lines(string(c.Get("/metrics").Want(http.StatusOK).Body)) {
		at := strings.LastIndexByte(line, ' ')
		if at < 0 || line[0] == '#' {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		Check(c.t, "read the metric "+line, err)
		metrics[line[:at]] = value
	}
	return metrics
}

// Sum adds up a metric's series that have all of the labels, each given like `status="failed"`.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for series, value := range m {
		seriesName, has, _ := strings.Cut(series, "{")
		lacks := func(label string) bool { return !strings.Contains(","+has, ","+label) }
		if seriesName == name && !slices.ContainsFunc(labels, lacks) {
			sum += value
		}
	}
	return sum
}
