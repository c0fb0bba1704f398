package embedded

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
)

func TestServersThatStartTogetherAllRunWhicheverGetsTheDefaultPort(t *testing.T) {
	var starting sync.WaitGroup
	for range 4 {
		dir := t.TempDir()
		starting.Go(func() {
			server, err := Start(config.Default().NATS, dir, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(server.Close)
		})
	}
	starting.Wait()
}
