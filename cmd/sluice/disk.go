package main

import (
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/internal/metrics"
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

// serverSpace is diskSpace, but has nothing free while the server waits for its restart after a failed write.
func serverSpace(server *embedded.Server, dir string) subjects.Space {
	space := diskSpace(dir)
	if !server.TakesWrites() {
		return subjects.Space{Size: max(space.Size, 1)}
	}
	return space
}

func registerStorageMetrics(set *metrics.Set, bus *subjects.Bus) {
	oneIf := func(holds bool) int {
		if holds {
			return 1
		}
		return 0
	}
	set.Gauge("sluice_storage_size_bytes", "The tightest limit on storage, or 0 if none is known.", func() int { return int(bus.Storage().SizeBytes) })
	set.Gauge("sluice_storage_free_bytes", "What is free of that limit.", func() int { return int(bus.Storage().FreeBytes) })
	set.Gauge("sluice_storage_full", "1 while new work is refused for lack of storage.", func() int { return oneIf(bus.StorageLow()) })
	set.Gauge("sluice_storage_unguarded", "1 while no limit on storage is known.", func() int { return oneIf(bus.Storage().State == api.StorageUnguarded) })
}
