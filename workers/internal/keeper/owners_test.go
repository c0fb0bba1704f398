package keeper

import (
	"maps"
	"slices"
	"testing"
)

func TestTheLargestTenantsLoseTheirOldestIDs(t *testing.T) {
	type sizes map[idGroup]int
	ann, bob, cat, talks := idGroup{tenant: "ann"}, idGroup{tenant: "bob"}, idGroup{tenant: "cat"}, idGroup{"ann", true}
	for name, c := range map[string]struct {
		before, after sizes
		lost          map[bool]bool
	}{
		"alone":         {sizes{ann: 500}, sizes{ann: 90}, nil},
		"greedy":        {sizes{ann: 20, bob: 500}, sizes{ann: 20, bob: 70}, nil},
		"two large":     {sizes{ann: 60, bob: 500, cat: 10}, sizes{ann: 40, bob: 40, cat: 10}, nil},
		"conversations": {sizes{ann: 500, talks: 5}, sizes{ann: 85, talks: 5}, nil},
		"crowded":       {sizes{ann: 40, bob: 40, cat: 40, talks: 21}, sizes{ann: 23, bob: 23, cat: 23, talks: 21}, map[bool]bool{false: true}},
	} {
		var list ownerList
		for group, size := range c.before {
			for range size {
				list.add(uint64(len(list.entries)), group)
			}
		}
		entries := slices.Clone(list.entries)
		surplus, lost := list.takeSurplus(100)
		left := maps.Clone(c.before)
		for i, seq := range surplus {
			left[entries[seq].of.idGroup]--
			if seq > 0 && entries[seq-1].of == entries[seq].of && (i == 0 || surplus[i-1] != seq-1) {
				t.Errorf("%s: %d goes, while an older entry of its group stays", name, seq)
			}
		}
		if !maps.Equal(left, c.after) || !maps.Equal(lost, c.lost) {
			t.Errorf("%s: left %v and lost %v, want %v and %v", name, left, lost, c.after, c.lost)
		}
	}
}
