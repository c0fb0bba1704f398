package held

// maxReused is the largest buffer that a stream keeps for its next events.
const maxReused = 2 << 10

// unread is what has come of an answer, and its caller has not taken yet. A stream's events take turns in two small
// buffers. Garbage from each would bring on collections, during which all streams are late.
type unread struct {
	data []byte
	// taken is the caller's until it takes more.
	taken []byte
}

// add copies a part that is lent. It adopts any other, if nothing is unread.
func (u *unread) add(part []byte, lent bool) {
	if len(u.data) == 0 && !lent {
		u.data = part
	} else {
		u.data = append(u.data, part...)
	}
}

// take returns all that is unread. That is valid until the next take.
func (u *unread) take() []byte {
	data := u.data
	u.data, u.taken = u.taken[:0], nil
	if cap(data) <= maxReused {
		u.taken = data
	}
	return data
}
