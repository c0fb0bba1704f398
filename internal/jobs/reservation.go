package jobs

import "io"

// Reservation counts a write against its tenant until the count has it. One goroutine at a time may use it.
type Reservation struct {
	storage *Storage
	tenant  string
	bytes   int64
}

// Reserve returns an empty reservation. Call Done when the write has ended, whether it succeeded or not.
func (s *Storage) Reserve(tenant string) *Reservation {
	return &Reservation{storage: s, tenant: tenant}
}

// Add reserves more bytes, unless the tenant may not store them.
func (r *Reservation) Add(bytes int64) error {
	s := r.storage
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusal(r.tenant, bytes, s.currentRoom()); err != nil || bytes == 0 {
		return err
	}
	r.bytes += bytes
	s.writing[r.tenant] += bytes
	s.unseen += bytes
	return nil
}

// Done ends the reservation.
func (r *Reservation) Done() {
	if r.bytes == 0 {
		return
	}
	s := r.storage
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[r.tenant] += r.bytes
	s.writing[r.tenant] -= r.bytes
	if s.writing[r.tenant] == 0 {
		delete(s.writing, r.tenant)
	}
	r.bytes = 0
}

// Meter reserves content's bytes as they are read, and fails the read with the refusal.
func (r *Reservation) Meter(content io.Reader) io.Reader { return metered{content, r} }

type metered struct {
	content     io.Reader
	reservation *Reservation
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.content.Read(p)
	if n > 0 {
		if refusal := m.reservation.Add(int64(n)); refusal != nil {
			return 0, refusal
		}
	}
	return n, err
}
