package main

import (
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/sluice-llm/sluice/subjects"
)

// diskSpace is the zero Space, which is never low, if the system does not tell.
func diskSpace(dir string) subjects.Space {
	usage, err := disk.Usage(dir)
	if err != nil {
		return subjects.Space{}
	}
	return subjects.Space{Size: usage.Total, Free: usage.Free}
}
