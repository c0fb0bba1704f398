package main

import (
	"os"
	"path/filepath"
)

// besideRelease reports a figure as a share of the first release's, which depends less on the machine than the figure
// does. share gets a stage that serves the release.
func (s *stage) besideRelease(measure string, must *target, share func(released *stage) (value float64, detail string)) {
	measure += ", as a share of the first release's"
	released := s.released()
	if released == nil {
		s.report(skipped(measure, "`make bench` plays it, unless -against is given"))
		return
	}
	value, detail := share(released)
	s.report(row{measure: measure, value: value, unit: ratio, must: must, detail: detail})
}

// released is nil if the release is not built, or if two builds are being compared already.
func (s *stage) released() *stage {
	dir := os.Getenv("SLUICE_RELEASE")
	if dir == "" || s.against != "" {
		return nil
	}
	released := *s
	released.binary, released.profileDir = filepath.Join(dir, "sluice"), ""
	return &released
}
