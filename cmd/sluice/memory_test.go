package main

import (
	"math"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

func TestTheBoundAndTheCollectorFollowTheContainer(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct{ setting, container, bound, target int64 }{
		{0, math.MaxInt64, 512 * mib, 768 * mib},
		{0, 8192 * mib, 512 * mib, 768 * mib},
		{0, 512 * mib, 256 * mib, 384 * mib},
		{2048 * mib, 4096 * mib, 2048 * mib, 2560 * mib},
		{128 * mib, math.MaxInt64, 128 * mib, 384 * mib},
	} {
		bound := maxBodies(config.Memory{MaxBodies: config.ByteSize(c.setting)}, c.container)
		if target := processTarget(bound, c.container); bound != c.bound || target != c.target {
			t.Errorf("%+v: got the bound %d and the target %d", c, bound, target)
		}
	}
}
