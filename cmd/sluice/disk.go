package main

import (
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/sluice-llm/sluice/subjects"
)

// diskSpace measures the disk that holds dir. If it cannot, it returns the zero Space, which never counts as low.
func diskSpace(dir string) subjects.Space {
	usage, err := disk.Usage(dir)
	if err != nil {
		return subjects.Space{}
	}
	return subjects.Space{Size: usage.Total, Free: usage.Free}
}
