package conn

import (
	"context"
	"fmt"
)

const (
	// bulkBytes is the size above which a message counts as large.
	bulkBytes = 64 << 10
	// maxBulk is how many large messages a process has on their way at once. Without a bound a burst overflows
	// the server's buffers, which drops messages or the connection, and small writes wait behind it.
	maxBulk = 16
)

// InBulk runs a request that sends or fetches a large message, once it is that request's turn.
func (c *Conn) InBulk(ctx context.Context, request func() error) error {
	select {
	case c.bulk <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
	defer func() { <-c.bulk }()
	return request()
}
