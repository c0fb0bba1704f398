package rawjson

import (
	"bytes"
	"cmp"
	"slices"
	"unsafe"
)

// Change gives one of an object's fields a new value. Old is the value as it was read from that object's own bytes, or
// missing for a field that is to be added.
type Change struct {
	Name     string
	Old, New Value
}

// Changed copies an object that has at least one field, with those changes and all other bytes as they are. It reads
// none of the object. With no changes, it returns the object itself.
func Changed(object []byte, changes []Change) []byte {
	if len(changes) == 0 {
		return object
	}
	end, size := bytes.LastIndexByte(object, '}'), len(object)
	position := func(c Change) int {
		if c.Old == "" {
			return end
		}
		return int(uintptr(unsafe.Pointer(unsafe.StringData(string(c.Old)))) - uintptr(unsafe.Pointer(unsafe.SliceData(object))))
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(position(a), position(b)) })
	for _, c := range changes {
		size += len(`,"":`) + len(c.Name) + len(c.New)
	}
	changed, copied := make([]byte, 0, size), 0
	for _, c := range changes {
		changed = append(changed, object[copied:position(c)]...)
		if c.Old == "" {
			changed = append(append(append(changed, `,"`...), c.Name...), `":`...)
		}
		changed, copied = append(changed, c.New...), position(c)+len(c.Old)
	}
	return append(changed, object[copied:]...)
}
